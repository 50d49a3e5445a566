cmake_minimum_required(VERSION 3.22)
project(slowest_step LANGUAGES CXX)

find_package(rankfold REQUIRED)
add_executable(slowest_step slowest_step.cpp)
target_link_libraries(slowest_step PRIVATE rankfold::rankfold)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(merge_at_end merge_at_end.cpp)
  target_link_libraries(merge_at_end PRIVATE rankfold::rankfold MPI::MPI_CXX)
endif()
