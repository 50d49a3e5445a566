#include "output/result_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <vector>

#include "output/mode_files.hpp"

namespace rankfold {
namespace {

std::string made_folder(const std::string& output_path) {
  const std::filesystem::path path = std::filesystem::path(output_path) / result_files::folder;
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot create " + path.string());
  return path;
}

}  // namespace

ResultFolder::ResultFolder(const std::string& output_path, const std::string& run_id)
    : path_(made_folder(output_path)), lease_(path_, run_id) {}

std::string ResultFolder::published_path(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

const std::string& ResultFolder::stage(std::string_view name) {
  const auto [entry, is_new] = staged_.try_emplace(std::string(name));
  if (is_new) entry->second = lease_.temporary_path(name);
  return entry->second;
}

SqlConnection ResultFolder::open_database(int open_flags) {
  return {stage(result_files::database), open_flags, "unix-none"};
}

void ResultFolder::publish() {
  for (const auto& [name, path] : staged_) OsFile(path, O_RDONLY).sync();

  const Lease::Uninterrupted all_or_nothing;
  std::vector<std::pair<std::string, std::string>> moves;
  const auto move = [&](const std::string& from, const std::string& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno("publish", to);
    moves.emplace_back(from, to);
  };
  const auto set_aside = [&](const std::string& name) {
    const auto status = std::filesystem::symlink_status(published_path(name));
    if (exists(status) && is_directory(status) == (name == result_files::rank_exports))
      move(published_path(name), lease_.temporary_path("earlier." + name));
  };
  try {
    for (const std::string_view name : result_files::companions) set_aside(std::string(name));
    set_aside(std::string(result_files::rank_exports));
    for (const std::string& name : mode_file_names()) set_aside(name);
    // SQLite would apply a log that a viewer left beside the earlier database to the new one.
    for (const char* suffix : {"-wal", "-shm", "-journal"})
      set_aside(std::string(result_files::database) + suffix);
    for (const auto& [name, path] : staged_) {
      std::filesystem::create_directories(std::filesystem::path(published_path(name)).parent_path());
      if (name != result_files::database) move(path, published_path(name));
    }
    move(stage(result_files::database), published_path(result_files::database));
  } catch (...) {
    for (; !moves.empty(); moves.pop_back())
      std::rename(moves.back().second.c_str(), moves.back().first.c_str());
    throw;
  }
  // The result stands. Not every file system can sync a folder, so a failure here is none of the run's.
  ::fsync(OsFile(path_, O_RDONLY | O_DIRECTORY).descriptor());
}

}  // namespace rankfold
