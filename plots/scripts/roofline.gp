# Throughput against arithmetic intensity, under a roof for each GPU and precision in the file.
heading = 'Roofline'
width = 960
height = 560

do for [format in 'png svg'] {
    load 'style.gp'
    eval log_tics('x', x_min / 1.5, x_max * 3)
    eval log_tics('y', y_min / 1.5, y_max * 1.6)
    set format '%g'
    set xlabel 'arithmetic intensity (floating-point operations a byte)'
    set ylabel 'throughput (TFLOP/s)'
    set samples 1000
    do for [i = 1:roofs] {
        set label sprintf('%.0f TFLOP/s', roof_tflops[i]) at graph 1, first roof_tflops[i] right offset 0, 0.6 textcolor rgb ink
    }

    plot data using 'flops_per_byte':'baseline' with points linestyle 2 title (compared > 0 ? 'cuBLASLt' : ''), \
         data using 'flops_per_byte':'ours' with points linestyle 1 title (measured > 0 ? 'mmtune' : ''), \
         data using 'flops_per_byte':'predicted' with points linestyle 3 title (count > measured ? 'predicted only' : ''), \
         for [i = 1:roofs] smaller(x * roof_tb_per_s[i], roof_tflops[i]) with lines linewidth 1.5 linecolor rgb grey \
             title (roofs > 0 && (i == 1 || roof_tb_per_s[i] != roof_tb_per_s[i - 1]) ? sprintf('%.1f TB/s', roof_tb_per_s[i]) : '')
}
