# Every candidate's time, at the moment it was timed, and the best so far.
heading = 'Best time against search time'
width = 960
height = 480

do for [format in 'png svg'] {
    load 'style.gp'
    set xrange [0:larger(x_max, 0.001) * 1.03]
    set xlabel 'search time (s)'
    eval log_tics('y', (baseline_us > 0 ? smaller(y_min, baseline_us) : y_min) / 1.1, larger(y_max, baseline_us) * 1.1)
    set format y '%g'
    set ylabel time_label

    plot data using 'seconds':'us' with points pointtype 7 pointsize 0.55 linecolor rgb faded(grey, 0.35) title 'a candidate', \
         data using 'seconds':'best_us' with steps linewidth 2.5 linecolor rgb blue title 'best so far', \
         for [i = 1:(baseline_us > 0)] baseline_us with lines dashtype 2 linecolor rgb ink title 'cuBLASLt'
}
