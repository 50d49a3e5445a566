#include "study/stored_result.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "input/folder.hpp"
#include "model/result_files.hpp"
#include "model/schema.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

std::string find_database_under(const std::filesystem::path& path) {
  std::error_code absent;
  if (!is_directory(path, absent)) return path;
  const auto direct = path / result_files::database;
  return exists(direct, absent) ? direct : path / result_files::folder / result_files::database;
}

std::optional<File> companion(const std::string& path) {
  return std::filesystem::exists(path) ? std::optional(disk_file(path)) : std::nullopt;
}

[[noreturn]] void throw_unreadable(const std::string& path, std::string_view cause) {
  throw std::runtime_error(fmt::format("cannot read {}: {}", printable(path), cause));
}

}  // namespace

StoredResult::StoredResult(const std::string& path) : path_(find_database_under(path)) {
  try {
    database_ = std::make_unique<ForeignDatabase>(
        DatabaseFiles{disk_file(path_), companion(path_ + "-wal"), companion(path_ + "-journal")});
  } catch (const InputError& error) {
    throw_unreadable(path_, error.what());
  }
  if (!has_table("RunInfo")) throw_unreadable(path_, "it has no RunInfo table, so rankfold did not make it");
  query("SELECT key, value FROM RunInfo",
        [&](const SqlRow& row) { run_info_[std::string(row.text(0).value_or(""))] = owned(row.text(1)); });
  if (info_number("schema_version") > schema::version) throw_unreadable(path_, "a newer rankfold made it");
}

OwnedText StoredResult::info(const std::string& key) const {
  const auto found = run_info_.find(key);
  return found == run_info_.end() ? std::nullopt : found->second;
}

double StoredResult::info_number(const std::string& key) const {
  return parse_real(info(key).value_or("")).value_or(unknown);
}

std::map<std::string, std::string> StoredResult::labels() const {
  std::map<std::string, std::string> labels;
  for (const auto& [key, value] : run_info_) {
    if (const Text name = between(key, "label.", "")) labels.emplace(*name, value.value_or(""));
  }
  return labels;
}

void StoredResult::refuse_as_output(const std::string& path) const {
  std::error_code absent;
  if (std::filesystem::equivalent(path, path_, absent))
    throw std::runtime_error(printable(path) + " is the result itself");
}

void StoredResult::query(const std::string& sql, RowVisitor visit) const {
  try {
    database_->query(sql, visit);
  } catch (const InputError& error) {
    throw_unreadable(path_, error.what());
  }
}

}  // namespace rankfold
