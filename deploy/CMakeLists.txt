file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mm_deploy STATIC ${sources})
target_link_libraries(mm_deploy PUBLIC mm_results mm_engine mm_problems PkgConfig::cjson PkgConfig::xxhash Threads::Threads)

# A shared library that exports only the symbols that match `pattern`.
function(add_exporting_library target name pattern)
  add_library(${target} SHARED ${ARGN})
  file(CONFIGURE OUTPUT ${target}.map CONTENT "{ global: ${pattern}; local: *; };\n")
  target_link_libraries(${target} PRIVATE mm_deploy)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
endfunction()

add_exporting_library(mmtune_shared mmtune mmtune_* library.c)
set_target_properties(mmtune_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
add_exporting_library(mmtune_preload mmtune_preload cublas* ${preload_sources})
