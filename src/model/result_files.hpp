#pragma once

#include <array>
#include <filesystem>
#include <string_view>

/// The names of what a merge publishes.
namespace rankfold::result_files {

constexpr std::string_view folder = "cluster_analysis_output";
constexpr std::string_view database = "cluster_analysis.db";

constexpr std::string_view step_csv = "cluster_step_trace_time.csv";
constexpr std::string_view communication_json = "cluster_communication.json";
constexpr std::string_view matrix_json = "cluster_communication_matrix.json";
constexpr std::string_view group_json = "communication_group.json";

constexpr std::string_view hdf5 = "cluster_analysis.h5";
constexpr std::string_view report = "report.html";
constexpr std::string_view rank_exports = "ExportSummary";  // A folder.

/// Every file that may stand beside the database.
inline constexpr std::array companions{step_csv, communication_json, matrix_json, group_json, hdf5, report};

/// `path` is a database, or one of the two folders above it.
inline std::string database_under(const std::filesystem::path& path) {
  std::error_code absent;
  if (!is_directory(path, absent)) return path;
  return exists(path / database, absent) ? path / database : path / folder / database;
}

}  // namespace rankfold::result_files
