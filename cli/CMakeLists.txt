file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(mmtune ${sources})
target_link_libraries(mmtune PRIVATE mm_plots mm_deploy mm_search mm_measure mm_results mm_engine mm_problems mm_base)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(preloaded.c PROPERTIES COMPILE_DEFINITIONS MMTUNE_BIN_TO_LIB="${bin_to_lib}")
add_dependencies(mmtune mmtune_preload)
