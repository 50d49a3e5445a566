#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "input/file.hpp"

namespace rankfold {

/// Says by its name whether a file matters. No other is inspected when its folder is listed.
using NameFilter = bool (*)(std::string_view name);

struct Listing {
  std::map<std::string, File, std::less<>> files;
  std::set<std::string, std::less<>> folders;
  std::set<std::string, std::less<>> other_files;  // On disk, those that the filter passed over.
};

/// A folder on disk or inside an archive.
class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}
  virtual ~Folder() = default;

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Throws InputError if the folder cannot be read.
  virtual const Listing& list() = 0;
  /// `name` is one of the listed folders.
  virtual Folder& child(const std::string& name) = 0;

 private:
  std::string path_;
};

/// Lists lazily and once, and follows symbolic links.
std::unique_ptr<Folder> disk_folder(std::string path, NameFilter wanted);
File disk_file(std::string path);

std::string child_path(std::string_view folder, std::string_view name);

}  // namespace rankfold
