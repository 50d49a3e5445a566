cmake_minimum_required(VERSION 3.22)
project(slowest_step LANGUAGES CXX)

find_package(rankfold REQUIRED)
add_executable(slowest_step slowest_step.cpp)
target_link_libraries(slowest_step PRIVATE rankfold::rankfold)
