# A line for each option: its time, and beside it its bank conflicts.
heading = quantity . ' and bank conflicts'
height = 170 + lines * (lines > 16 ? 20 : 34)
left = 30 + 6.4 * label_length
width = left > 340 ? int(left) + 620 : 960
middle = (left + width) / 2 - 20
decade(x) = 10.0 ** floor(log10(x))
round_step(x) = decade(x) * (x < 1.5 * decade(x) ? 1 : x < 3.5 * decade(x) ? 2 : 5)

do for [format in 'png svg'] {
    load 'style.gp'
    set multiplot
    set yrange [lines + 0.6:0.4]
    unset ytics
    set border 1
    set style fill solid noborder
    low(row) = column('row') - 0.32
    high(row) = column('row') + 0.32

    set lmargin at screen across(left)
    set rmargin at screen across(middle - 24)
    set xrange [0:1.25 * larger(y_max, baseline_us)]
    set xtics round_step(larger(y_max, baseline_us) / 3)
    set xlabel time_label
    set key at screen across(middle - 24), 1 - up(60)
    if (baseline_us > 0) { set arrow 1 from baseline_us, graph 0 to baseline_us, graph 1 nohead dashtype 2 linecolor rgb ink front }
    plot data using (0):'row':(0):'us':(low(0)):(high(0)) with boxxyerror fillcolor rgb (is_predicted ? purple : blue) notitle, \
         data using (0):'row':(column('us') > 0 ? sprintf('%.2f', column('us')) : '') with labels left offset 0.5, 0 font ',11' textcolor rgb 'white' notitle, \
         data using (0):'row':(strcol('us') eq 'NaN' ? 'could not run' : '') with labels left offset 0.5, 0 font ',11' textcolor rgb grey notitle, \
         data using (0):'row':(strcol('label')) with labels right offset -1, 0 font ',11' textcolor rgb ink notitle, \
         keyentry with lines dashtype 2 linecolor rgb ink title (baseline_us > 0 ? 'cuBLASLt' : '')

    unset label
    unset arrow
    set lmargin at screen across(middle + 8)
    set rmargin at screen 1 - across(28)
    reach = larger(x_max, 4)
    set xrange [0:1.35 * reach]
    set xtics round_step(reach / 3)
    set format x reach < 1e4 ? '%g' : reach < 7e5 ? '%.0s%c' : '%.1s%c'
    set xlabel 'bank conflicts in one call'
    set key at screen 1 - across(20), 1 - up(60) width -2 samplen 1
    total(row) = column('loads') + column('stores')
    predicted(row) = column('predicted_loads') + column('predicted_stores')
    plot data using (0):'row':(0):'loads':(low(0)):(high(0)) with boxxyerror fillcolor rgb sky title 'loads', \
         data using (0):'row':'loads':(total(0)):(low(0)):(high(0)) with boxxyerror fillcolor rgb orange title 'stores', \
         data using (predicted(0)):'row' with points pointtype 2 linewidth 1.5 linecolor rgb ink title 'predicted', \
         data using (1.349 * reach):'row':(strcol('us') eq 'NaN' ? '' : strcol('loads') eq 'NaN' ? 'not counted' : gprintf(total(0) < 1e6 ? '%.0f' : '%.2s%c', total(0))) \
             with labels right font ',11' textcolor rgb ink notitle
    unset multiplot
}
