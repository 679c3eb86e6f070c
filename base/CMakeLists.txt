add_folder_library(base m Threads::Threads ${CMAKE_DL_LIBS})
