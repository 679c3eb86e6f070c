add_folder_library(base m Threads::Threads ${CMAKE_DL_LIBS})

list(JOIN cuda_library_dirs "\",\"" quoted_dirs)
target_compile_definitions(mm_base PRIVATE MMTUNE_CUDA_LIBRARY_DIRS="${quoted_dirs}")
