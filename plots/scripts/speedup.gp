# A line for each problem, under a line for its group.
heading = 'Speed-up over cuBLASLt'
width = 960
height = 164 + 17 * lines
left = 36 + 7 * label_length

do for [format in 'png svg'] {
    load 'style.gp'
    set lmargin at screen across(left)
    low = smaller(x_min / 1.04, 0.9)
    high = larger(x_max, 1.1) * (larger(x_max, 1.1) / low) ** 0.14
    eval log_tics('x', low, high)
    set format x '%g×'
    set xlabel "cuBLASLt's time / ours (higher is better)"
    set yrange [lines + 0.9:0.1]
    unset ytics
    set border 1
    set arrow from 1, graph 0 to 1, graph 1 nohead linecolor rgb ink

    problem(value) = column('is_group') > 0 ? NaN : value
    group(value) = column('is_group') > 0 ? value : NaN
    ratio(row) = column('graph') > 0 ? column('graph') : column('alone')
    tint(value) = value < 0.995 ? vermilion : blue
    plot data using (low):(group(column('row'))):(low):(high):(column('row') - 0.5):(column('row') + 0.5) \
             with boxxyerror fillstyle solid noborder fillcolor rgb faded(grey, 0.85) notitle, \
         data using (1):'row':(ratio(0) - 1):(0):(tint(ratio(0))) \
             with vectors nohead linewidth 2 linecolor rgb variable notitle, \
         data using 'graph':'row':(tint(column('graph'))) with points pointtype 7 pointsize 0.8 linecolor rgb variable notitle, \
         keyentry with points pointtype 7 pointsize 0.8 linecolor rgb blue title 'in a graph', \
         data using 'alone':'row' with points pointtype 12 pointsize 0.9 linecolor rgb ink title 'alone', \
         data using (high):'row':(sprintf('%.2f×', ratio(0))) with labels right offset -0.5, 0 font ',11' textcolor rgb ink notitle, \
         data using (low):(problem(column('row'))):(strcol('label')) with labels right offset -1, 0 font ',11' textcolor rgb ink notitle, \
         data using (low):(group(column('row'))):(strcol('label')) with labels right offset -1, 0 font ',13' textcolor rgb ink notitle
}
