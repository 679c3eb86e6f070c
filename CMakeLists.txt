cmake_minimum_required(VERSION 3.22)
project(mmtune VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Finds the fastest matmul kernels for your problems on your NVIDIA GPU, and runs them")

option(MMTUNE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MMTUNE_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE MMTUNE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${MMTUNE_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})
if(MMTUNE_SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
include(GNUInstallDirs)
include(cmake/Cuda.cmake)
include(cmake/Embed.cmake)

# A static library mm_NAME of every C file under this folder, linked to the rest of the arguments.
function(add_folder_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(mm_${name} STATIC ${sources})
  target_link_libraries(mm_${name} PUBLIC ${ARGN})
endfunction()

# Each folder depends only on those before it.
foreach(folder base problems engine results measure search deploy plots cli)
  add_subdirectory(${folder})
endforeach()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake)
