# Time for each pair of two knobs' values. The fastest cell is framed.
heading = quantity . ' by ' . second_knob . ' and ' . first_knob
columns = |first_values|
rows = |second_values|
width = 960
height = 150 + (rows > 12 ? 560 : 44 * rows + 60)

do for [format in 'png svg'] {
    load 'style.gp'
    set rmargin at screen 1 - across(120)
    set xrange [0.5:columns + 0.5]
    set yrange [0.5:rows + 0.5]
    set xtics ('' 0) scale 0
    set ytics ('' 0) scale 0
    set for [i = 1:columns:(columns + 23) / 24] xtics add (first_values[i] i)
    set for [i = 1:rows:(rows + 35) / 36] ytics add (second_values[i] i)
    set xlabel first_knob
    set ylabel second_knob
    unset grid
    unset border
    if (baseline_us > 0) {
        set label sprintf('fastest %.2f µs, cuBLASLt %.2f µs', y_min, baseline_us) at screen 1 - across(120), 1 - up(70) right textcolor rgb ink
    }

    # Viridis, from fast to slow. Past three times the fastest, all cells look alike.
    top = larger(smaller(y_max, 3 * y_min), 1.05 * y_min)
    set palette defined (0 '#fde725', 1 '#5ec962', 2 '#21918c', 3 '#3b528b', 4 '#440154')
    set cbrange [y_min:top]
    set cblabel time_label
    set colorbox user origin 1 - across(104), up(58) size across(16), 1 - up(146) noborder
    is_light(us) = us < y_min + 0.4 * (top - y_min)
    digits(us) = columns > 20 || rows > 36 ? '' : sprintf(us < 10 ? '%.2f' : us < 100 ? '%.1f' : '%.0f', us)

    plot data using 'first':'second':(0.48):(0.47) with boxxyerror fillstyle solid noborder fillcolor rgb pale notitle, \
         data using 'first':'second':(0.48):(column('us') > 0 ? 0.47 : NaN):'us' with boxxyerror fillstyle solid noborder fillcolor palette notitle, \
         data using (column('us') > 0 ? column('first') : NaN):'second':(digits(column('us'))):(is_light(column('us')) ? ink : 0xffffff) \
             with labels font ',11' textcolor rgb variable notitle, \
         data using (column('us') <= y_min * 1.000001 ? column('first') : NaN):'second':(0.48):(0.47) \
             with boxxyerror fillstyle empty linewidth 2.5 linecolor rgb ink notitle
}
