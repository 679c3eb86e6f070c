# Fake CUDA libraries in build/tests/fakes, and a cuBLAS program to run against them or against a GPU.
function(add_fake name soversion)
  add_library(fake_${name} SHARED ${ARGN})
  target_link_libraries(fake_${name} PRIVATE cuda_headers)
  target_link_options(fake_${name} PRIVATE LINKER:--default-symver)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${soversion}
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
endfunction()

add_fake(cuda 1 fakes/cuda.c fakes/cuda_unused.c)
add_fake(cublas 13 fakes/cublas.c)
add_dependencies(test_library fake_cuda mmtune mmtune_shared)
add_dependencies(test_deploy mmtune)

find_library(CUBLAS_LIBRARY libcublas.so.13 HINTS ${cuda_library_dirs})
find_library(CUBLASLT_LIBRARY libcublasLt.so.13 HINTS ${cuda_library_dirs})
if(CUBLAS_LIBRARY)
  add_library(cublas_calls MODULE cublas_calls.c)
  target_link_libraries(cublas_calls PRIVATE mm_engine ${CUBLAS_LIBRARY} ${CUBLASLT_LIBRARY})
  set_target_properties(cublas_calls PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_executable(cublas_client cublas_client.c)
  target_link_libraries(cublas_client ${CMAKE_DL_LIBS})
  add_dependencies(cublas_client cublas_calls)
  add_dependencies(test_preload cublas_client fake_cuda fake_cublas mmtune)
  add_dependencies(test_preload_on_gpu cublas_client mmtune)
endif()

add_executable(call_overhead ${PROJECT_SOURCE_DIR}/scripts/benchmarks/call_overhead.c)
target_link_libraries(call_overhead mm_deploy)

add_executable(example_linear ${PROJECT_SOURCE_DIR}/examples/linear.c)
target_include_directories(example_linear PRIVATE ${PROJECT_SOURCE_DIR}/deploy)
target_link_libraries(example_linear mmtune_shared ${CMAKE_DL_LIBS})
