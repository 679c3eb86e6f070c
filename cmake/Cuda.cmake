# The target cuda_headers. CUDA's libraries are loaded at run time, so nothing links against them.
include(${CMAKE_CURRENT_LIST_DIR}/LocateCuda.cmake)

# cupti_profiler_host.h includes <string> and uses nothing from it; an empty one lets it compile as C.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/shim/string CONTENT "")

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_include_dirs} ${PROJECT_BINARY_DIR}/shim)
