# What every figure shares. A script sets width and height in pixels, then loads this once for each format.
reset
if (format eq 'png') {
    set terminal pngcairo size 2 * width, 2 * height font 'sans-serif,12' noenhanced \
        fontscale 1.5 linewidth 2 pointscale 3 background 'white'
} else {
    set terminal svg size width, height font 'sans-serif,12' noenhanced background 'white'
}
set output name . '.' . format

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
blue = 0x0072b2; orange = 0xe69f00; green = 0x009e73; vermilion = 0xd55e00; purple = 0xcc79a7; sky = 0x56b4e9
ink = 0x1f2933; grey = 0x7b8794; pale = 0xe8ebee
faded(colour, transparency) = colour + (int(255 * transparency) << 24)

# Ours, cuBLASLt's, a prediction and the floor. A crowd of points is drawn small and faint.
crowd = exists('count') ? count > 500 : 0
size = crowd ? 0.45 : 0.8
fade = crowd ? 0.4 : 0.1
set style line 1 pointtype 7 pointsize size linecolor rgb faded(blue, fade)
set style line 2 pointtype 5 pointsize 0.85 * size linecolor rgb faded(orange, fade)
set style line 3 pointtype 2 pointsize size linewidth 2 linecolor rgb purple
set style line 4 pointtype 10 pointsize size linecolor rgb faded(grey, fade)

data = name . '.dat'
set datafile separator tab
set datafile columnheaders
smaller(a, b) = a < b ? a : b
larger(a, b) = a > b ? a : b

across(pixels) = 1.0 * pixels / width
up(pixels) = 1.0 * pixels / height
set label 1 heading at screen across(16), 1 - up(20) font ',16' textcolor rgb ink
set label 2 subtitle at screen across(16), 1 - up(42) textcolor rgb grey
set lmargin at screen across(84)
set rmargin at screen 1 - across(28)
set tmargin at screen 1 - up(88)
set bmargin at screen up(58)
set key at screen 1 - across(20), 1 - up(60) right top horizontal maxrows 1 Left reverse samplen 2 width 1 textcolor rgb ink
set border 3 linecolor rgb grey
set tics nomirror out scale 0.5, 0 textcolor rgb ink
set grid linetype 1 linecolor rgb pale

# Round values for a logarithmic axis, the more of them the narrower its range. Use: eval log_tics('x', 1, 50)
log_steps(ratio) = ratio > 300 ? '1' : ratio > 12 ? '1 2 5' : ratio > 3.5 ? '1 1.5 2 3 4 5 7' : \
    ratio > 1.7 ? '1 1.25 1.5 1.75 2 2.5 3 3.5 4 5 6 7 8 9' : \
    '1 1.1 1.2 1.3 1.4 1.5 1.6 1.8 2 2.2 2.4 2.6 2.8 3 3.25 3.5 4 4.5 5 5.5 6 6.5 7 7.5 8 8.5 9 9.5'
log_tics(axis, low, high) = sprintf("set logscale %s; set %srange [%.17g:%.17g]; set %stics (%e); ", axis, axis, low, high, axis, low / 2) . \
    sprintf("set for [power = %d:%d] for [step in '%s'] %stics add (step * 10.0 ** power)", \
            floor(log10(low)), ceil(log10(high)), log_steps(1.0 * high / low), axis)
