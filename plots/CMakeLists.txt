add_folder_library(plots mm_results)
file(GLOB scripts CONFIGURE_DEPENDS scripts/*.gp)
embed_files(mm_plots plot_files page.css ${scripts})
