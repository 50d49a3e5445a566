# Each folder is a library of all its sources. tools/check_layers.py holds the #include lines to USES.
function(add_layer name)
  cmake_parse_arguments(LAYER "" "KIND" "USES;LINKS" ${ARGN})
  set(scope PRIVATE)
  if(NOT LAYER_KIND)
    set(LAYER_KIND STATIC)
    set(scope PUBLIC)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(rankfold_${name} ${LAYER_KIND} ${sources})
  # One unit a folder compiles several times faster, and lets its hot paths inline across files.
  set_target_properties(rankfold_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  list(TRANSFORM LAYER_USES PREPEND rankfold_)
  target_link_libraries(rankfold_${name} ${scope} ${LAYER_USES} PRIVATE ${LAYER_LINKS})
endfunction()

add_layer(support LINKS TBB::tbb TBB::tbbmalloc nlohmann_json::nlohmann_json)
add_layer(model USES support)
add_layer(input USES support model LINKS simdjson::simdjson LibArchive::LibArchive ZLIB::ZLIB)
add_layer(derive USES support model)
add_layer(readers USES support model input derive)
add_layer(parallel USES support LINKS MPI::MPI_CXX)
add_layer(analyses USES support model parallel)
add_layer(output USES support model parallel LINKS hdf5::hdf5 hdf5::hdf5_hl)
add_layer(pipeline USES support model input derive readers parallel analyses output)
add_layer(study USES support model input output LINKS nlohmann_json::nlohmann_json Boost::boost)
add_layer(report USES support model input output study)
add_layer(site USES support model LINKS PkgConfig::hwloc nlohmann_json::nlohmann_json)
add_layer(api USES pipeline study KIND SHARED)
add_layer(synth USES support model derive output)
add_layer(cli USES support model input derive readers parallel analyses output pipeline study report site synth LINKS CLI11::CLI11)

target_include_directories(rankfold_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(rankfold_support SYSTEM PUBLIC ${CSV_INCLUDE_DIR} PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(rankfold_support PUBLIC fmt::fmt SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS} ${CSV_LIBRARY})
target_compile_definitions(rankfold_pipeline PRIVATE RANKFOLD_VERSION="${PROJECT_VERSION}")
# CLI11 is most of each subcommand's compile time, and none of its code is hot.
target_compile_options(rankfold_cli PRIVATE $<$<CONFIG:Release>:-O1>)

find_file(RANKFOLD_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist DOC "d3 version 5 or later, for the report")
if(NOT RANKFOLD_D3)
  message(STATUS "d3 was not found, so this build writes no report")
endif()
file(GLOB page_files CONFIGURE_DEPENDS report/page/*)
set(page_template ${CMAKE_CURRENT_BINARY_DIR}/page_template.inc)
add_custom_command(OUTPUT ${page_template} DEPENDS ${page_files} report/embed_page.cmake
                   COMMAND ${CMAKE_COMMAND} -DD3=${RANKFOLD_D3} -DOUTPUT=${page_template} -P
                           ${CMAKE_CURRENT_SOURCE_DIR}/report/embed_page.cmake)
add_custom_target(report_page DEPENDS ${page_template})
add_dependencies(rankfold_report report_page)
target_include_directories(rankfold_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(rankfold main.cpp)
target_link_libraries(rankfold PRIVATE rankfold_cli)
if(RANKFOLD_SQLITE_ARCHIVE)
  target_link_libraries(rankfold PRIVATE -Wl,--whole-archive ${RANKFOLD_SQLITE_ARCHIVE} -Wl,--no-whole-archive)
  target_link_options(rankfold PRIVATE -Wl,--as-needed)
endif()

# The templates are found from the program's own place, in the build folder and once installed.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/jobs ${PROJECT_BINARY_DIR}/jobs SYMBOLIC)
file(RELATIVE_PATH data_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rankfold)
target_compile_definitions(rankfold_site PRIVATE RANKFOLD_DATA_FROM_BIN="${data_from_bin}")

set_target_properties(rankfold_api PROPERTIES OUTPUT_NAME rankfold EXPORT_NAME rankfold VERSION ${PROJECT_VERSION}
                                              SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(rankfold_api INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(rankfold_api INTERFACE cxx_std_20)
