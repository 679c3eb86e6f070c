# A project of its own, built against an installed mmtune.
cmake_minimum_required(VERSION 3.22)
project(mmtune_example LANGUAGES C)

find_package(mmtune REQUIRED)
add_executable(linear linear.c)
target_link_libraries(linear mmtune::mmtune ${CMAKE_DL_LIBS})
