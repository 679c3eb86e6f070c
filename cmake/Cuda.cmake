# Finds CUDA's headers. The libraries are loaded at run time, so nothing links against them.
find_path(CUDA_INCLUDE_DIR nvrtc.h
  HINTS ${CUDA_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include REQUIRED)
get_filename_component(cuda_prefix ${CUDA_INCLUDE_DIR} DIRECTORY)
find_library(NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 HINTS ${cuda_prefix} PATH_SUFFIXES lib64 lib REQUIRED)
get_filename_component(CUDA_LIBRARY_DIR ${NVRTC_LIBRARY} DIRECTORY)

# cupti_profiler_host.h includes <string> and uses nothing from it; an empty one lets it compile as C.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/shim/string CONTENT "")

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR} ${PROJECT_BINARY_DIR}/shim)
