# What `cmake --install` and CPack ship. Every path is relative, so an unpacked tarball works where it lies.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mmtune)

install(TARGETS mmtune mmtune_preload)
install(TARGETS mmtune_shared EXPORT mmtune INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES deploy/mmtune.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY results/tuned DESTINATION ${CMAKE_INSTALL_DATADIR}/mmtune OPTIONAL)

# CUDA libraries that scripts/deps downloaded go along, since the checkout may not outlive the installation.
if(cuda_is_private)
  install(DIRECTORY ${cuda_library_dirs}/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/mmtune FILES_MATCHING
    REGEX "/lib(nvrtc|nvrtc-builtins|cupti|nvperf_host|nvperf_target|cublasLt)\\.so")
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(mmtune PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}/mmtune")
  set_target_properties(mmtune_shared mmtune_preload PROPERTIES INSTALL_RPATH "$ORIGIN/mmtune")
endif()

set_target_properties(mmtune_shared PROPERTIES EXPORT_NAME mmtune)
install(EXPORT mmtune NAMESPACE mmtune:: FILE mmtuneConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(mmtuneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/mmtuneConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/mmtune.pc.in mmtune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/mmtune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "mmtune developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libcjson1, libcsv3, libxxhash0, gnuplot-nox | gnuplot")
include(CPack)
