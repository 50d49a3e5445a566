cmake_minimum_required(VERSION 3.22)
project(rankfold VERSION 0.3.0 LANGUAGES C CXX)

option(RANKFOLD_TESTS "Build the tests, if GoogleTest is installed" ON)
option(RANKFOLD_WERROR "Treat warnings as errors" OFF)
option(RANKFOLD_STATIC_SQLITE "Link the system's static SQLite if it has one; a merge is about 3 % faster" ON)
set(RANKFOLD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# For the shared library. With hidden names, such code is as quick as the program's own.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Libraries from modules or from an environment are still found once the program is installed.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Without contraction, a sum is the same to the bit on every CPU.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# Each cell read is two calls into SQLite.
add_compile_options(-fno-plt)
if(RANKFOLD_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # Collecting its garbage from 128 MiB on takes the compiler a tenth of its time.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
if(RANKFOLD_SANITIZE)
  add_compile_options(-fsanitize=${RANKFOLD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RANKFOLD_SANITIZE})
endif()

find_program(RANKFOLD_CCACHE ccache)
if(RANKFOLD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these, ccache keeps nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${RANKFOLD_CCACHE})
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(TBB REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
if(RANKFOLD_STATIC_SQLITE)
  find_library(RANKFOLD_SQLITE_ARCHIVE libsqlite3.a)
endif()
# Not through pkg-config, which asks for the development files of all that hwloc itself uses.
find_library(RANKFOLD_HWLOC_LIBRARY hwloc REQUIRED)
find_path(RANKFOLD_HWLOC_INCLUDE_DIR hwloc/cpukinds.h REQUIRED DOC "hwloc 2.4 or later")
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Boost REQUIRED)
find_package(ZLIB REQUIRED)
find_library(RANKFOLD_ISAL_LIBRARY isal REQUIRED)
find_path(RANKFOLD_ISAL_INCLUDE_DIR isa-l/igzip_lib.h REQUIRED)
# Optional. Newer versions need Abseil, which only their own configuration tells.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET)
endif()
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

include(GNUInstallDirs)
add_subdirectory(src)
include(tools/packaging/install.cmake)

if(RANKFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
