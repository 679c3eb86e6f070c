# Finds CUDA 13's headers and libraries, and sets cuda_include_dirs, cuda_library_dirs and cuda_is_private
# (whether they are the copy that scripts/deps downloads). Also runs as a script, failing if there are none.
get_filename_component(private_prefix ${CMAKE_CURRENT_LIST_DIR}/../.deps/nvidia/cu13 ABSOLUTE)
file(GLOB versioned_prefixes /usr/local/cuda-13*)
set(prefixes ${CUDA_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda ${versioned_prefixes} /opt/cuda
             $ENV{CONDA_PREFIX} /usr ${private_prefix})

# Appends to `list` the folder under `prefix` that holds `file`, or clears `complete`.
macro(locate file list)
  unset(folder)
  find_path(folder ${file} PATHS ${prefix} ${targets} ${prefix}/extras/CUPTI
    PATH_SUFFIXES include lib64 lib lib/${machine}-linux-gnu NO_DEFAULT_PATH NO_CACHE)
  if(folder)
    file(REAL_PATH ${folder} folder)
    list(APPEND ${list} ${folder})
    list(REMOVE_DUPLICATES ${list})
  else()
    set(complete FALSE)
  endif()
endmacro()

cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)
foreach(prefix ${prefixes})
  file(GLOB targets ${prefix}/targets/*)
  set(complete TRUE)
  set(cuda_include_dirs "")
  set(cuda_library_dirs "")
  foreach(header cuda.h nvrtc.h cublasLt.h cupti_range_profiler.h crt/host_defines.h nv/target)
    locate(${header} cuda_include_dirs)
  endforeach()
  foreach(library libnvrtc.so.13 libcupti.so.13 libcublasLt.so.13)
    locate(${library} cuda_library_dirs)
  endforeach()
  if(complete)
    string(COMPARE EQUAL ${prefix} ${private_prefix} cuda_is_private)
    message(STATUS "Using CUDA from ${prefix}")
    return()
  endif()
endforeach()
message(FATAL_ERROR "No CUDA 13 toolkit with NVRTC, CUPTI and cuBLASLt was found. "
                    "Set CUDA_HOME to one, or run scripts/deps to download those parts.")
