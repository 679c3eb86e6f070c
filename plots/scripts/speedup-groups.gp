# A line for each group, with a dot for each of its problems.
heading = 'Speed-up over cuBLASLt by group'
width = 960
height = 160 + lines * (lines > 16 ? 28 : 44)
left = 36 + 7.5 * label_length

do for [format in 'png svg'] {
    load 'style.gp'
    set lmargin at screen across(left)
    low = smaller(x_min / 1.04, 0.9)
    high = larger(x_max, 1.1) * (larger(x_max, 1.1) / low) ** 0.16
    eval log_tics('x', low, high)
    set format x '%g×'
    set xlabel "cuBLASLt's time / ours, in a graph (higher is better)"
    set yrange [lines + 0.6:0.4]
    unset ytics
    set border 1
    set arrow from 1, graph 0 to 1, graph 1 nohead linecolor rgb ink

    problem(value) = column('is_group') > 0 ? NaN : value
    group(value) = column('is_group') > 0 ? value : NaN
    ratio(row) = column('graph') > 0 ? column('graph') : column('alone')
    plot data using (problem(ratio(0))):'row' with points linestyle 1 linecolor rgb faded(crowd ? sky : blue, 0.3) title 'a problem', \
         data using (group(ratio(0))):(column('row') - 0.36):(0):(0.72) with vectors nohead linewidth 3 linecolor rgb vermilion \
             title 'mean', \
         data using (group(column('alone'))):'row' with points pointtype 12 pointsize 1.3 linewidth 1.5 linecolor rgb ink title 'mean alone', \
         data using (high):(group(column('row'))):(sprintf('%.2f×', ratio(0))) with labels right font ',13' textcolor rgb ink notitle, \
         data using (low):(group(column('row'))):(strcol('label')) with labels right offset -1, 0 textcolor rgb ink notitle
}
