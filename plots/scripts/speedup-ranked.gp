# Too many problems to name: their speed-ups in order.
heading = 'Speed-up over cuBLASLt, from the lowest to the highest'
width = 960
height = 500

do for [format in 'png svg'] {
    load 'style.gp'
    set xrange [0:100]
    set xtics 10 format '%g%%'
    set xlabel 'share of the measured problems'
    eval log_tics('y', smaller(y_min / 1.04, 0.9), larger(y_max * 1.04, 1.1))
    set format y '%g×'
    set ylabel "cuBLASLt's time / ours (higher is better)"
    set arrow from graph 0, first 1 to graph 1, first 1 nohead linecolor rgb ink

    by(method) = strcol('method') eq method ? column('speedup') : NaN
    plot data using 'percent':(by('graph')) with lines linewidth 2.5 linecolor rgb blue title 'in a graph', \
         data using 'percent':(by('alone')) with lines linewidth 1.5 dashtype 2 linecolor rgb ink title 'alone'
}
