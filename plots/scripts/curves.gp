# Time against one knob, with a curve for each value of a second.
heading = quantity . ' against ' . first_knob . (second_knob eq '' ? '' : ' for each ' . second_knob)
width = 960
height = 520

do for [format in 'png svg'] {
    load 'style.gp'
    array colours[5] = [blue, orange, green, purple, sky]
    array marks[5] = [7, 5, 9, 13, 11]
    dashes = is_predicted ? 3 : 1
    hollow = is_predicted # each mark's outline is the one before it
    set logscale x 2
    set xrange [x_min / 1.1:x_max * 1.1]
    set xtics ('' x_min)
    last = 0
    do for [i = 1:|first_values|] {
        if (last == 0 || log(first_values[i] / last) > log(x_max / x_min) / 26) {
            last = 1.0 * first_values[i]
            set xtics add (first_values[i] last)
        }
    }
    set xlabel first_knob
    eval log_tics('y', (baseline_us > 0 ? smaller(y_min, baseline_us) : y_min) / 1.1, larger(y_max, baseline_us) * 1.1)
    set format y '%g'
    set ylabel time_label
    set errorbars 0.5
    set datafile missing NaN

    on(curve) = column('second') == curve && column('us') > 0 ? column('us') : NaN
    plot for [i = 1:|second_values|] data using 'value':(on(i)):(column('us') * column('spread')) \
             with yerrorlines linewidth 1.8 dashtype dashes pointtype marks[(i - 1) % 5 + 1] - hollow pointsize 0.8 linecolor rgb colours[(i - 1) % 5 + 1] \
             title (second_knob eq '' ? 'mmtune' : second_values[i]), \
         for [i = 1:(baseline_us > 0)] baseline_us with lines dashtype 2 linecolor rgb ink title 'cuBLASLt'
}
