add_folder_library(base m Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(mm_base PRIVATE MMTUNE_CUDA_LIBRARY_DIR="${CUDA_LIBRARY_DIR}")
