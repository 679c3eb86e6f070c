# A rate against the size of the problem. Predictions are crosses, and measurements never are.
width = 960
height = 560
size = count > 500 ? 0.35 : 0.8
fade = count > 500 ? 0.5 : 0.1

do for [format in 'png svg'] {
    load 'style.gp'
    eval log_tics('x', x_min / 1.5, x_max * 1.5)
    eval log_tics('y', y_min / 1.25, y_max * 1.25)
    set format x x_max / x_min > 6 ? '%.0s %c' : '%.1s %c'
    set format y '%g'
    set xlabel size_label
    set ylabel rate_label

    plot data using 'size':'floor' with points pointtype 10 pointsize size linecolor rgb faded(grey, fade) \
             title 'at the floor', \
         data using 'size':'baseline' with points pointtype 5 pointsize 0.85 * size linecolor rgb faded(orange, fade) \
             title (compared > 0 ? 'cuBLASLt' : ''), \
         data using 'size':'ours' with points pointtype 7 pointsize size linecolor rgb faded(blue, fade) \
             title (measured > 0 ? 'mmtune' : ''), \
         data using 'size':'predicted' with points pointtype 2 pointsize size linewidth 1.3 linecolor rgb purple \
             title (count > measured ? 'predicted, not measured' : '')
}
