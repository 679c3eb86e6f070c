# A rate against the size of the problem. Predictions are crosses, and measurements never are.
width = 960
height = 560

do for [format in 'png svg'] {
    load 'style.gp'
    eval log_tics('x', x_min / 1.5, x_max * 1.5)
    eval log_tics('y', y_min / 1.25, y_max * 1.25)
    set format x x_max / x_min > 6 ? '%.0s %c' : '%.1s %c'
    set format y '%g'
    set xlabel size_label
    set ylabel rate_label

    plot data using 'size':'floor' with points linestyle 4 title (has_floor > 0 ? 'at the floor' : ''), \
         data using 'size':'baseline' with points linestyle 2 title (compared > 0 ? 'cuBLASLt' : ''), \
         data using 'size':'ours' with points linestyle 1 title (measured > 0 ? 'mmtune' : ''), \
         data using 'size':'predicted' with points linestyle 3 title (count > measured ? 'predicted only' : '')
}
