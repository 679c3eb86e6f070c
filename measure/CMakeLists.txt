add_folder_library(measure mm_results mm_engine)
embed_files(mm_measure measure_device_files
  device/args.h device/elements.cu device/inputs.cu device/reference.cu device/compare.cu device/finish.cu)
