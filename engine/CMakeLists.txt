add_folder_library(engine mm_problems cuda_headers PkgConfig::xxhash)

file(GLOB_RECURSE generator_sources CONFIGURE_DEPENDS
  ir/*.[ch] schedule/*.[ch] passes/*.[ch] plan/*.[ch] cuda/emit*.[ch] cuda/nvrtc.c)
add_custom_command(OUTPUT generator_version.c
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${generator_sources}" -DOUTPUT=generator_version.c
          -P ${PROJECT_SOURCE_DIR}/cmake/GeneratorVersion.cmake
  DEPENDS ${generator_sources} VERBATIM)
target_sources(mm_engine PRIVATE generator_version.c)
