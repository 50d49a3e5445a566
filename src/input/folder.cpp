#include "input/folder.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <system_error>

#include "model/issue.hpp"
#include "support/handle.hpp"

namespace rankfold {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

class DiskFolder final : public Folder {
 public:
  DiskFolder(std::string path, NameFilter wanted) : Folder(std::move(path)), wanted_(wanted) {}

  const Listing& list() override {
    if (!listing_) listing_ = read_entries();
    return *listing_;
  }

  Folder& child(const std::string& name) override {
    std::unique_ptr<Folder>& child = children_[name];
    if (!child) child = disk_folder(child_path(path(), name), wanted_);
    return *child;
  }

 private:
  static bool is_folder(DIR* folder, const dirent& entry) {
    if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
    struct stat status {};
    return ::fstatat(::dirfd(folder), entry.d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
  }

  [[nodiscard]] Listing read_entries() const {
    const Handle<DIR, ::closedir> folder(::opendir(path().c_str()));
    if (!folder) throw InputError(last_error());
    Listing listing;
    while (true) {
      errno = 0;
      const dirent* entry = ::readdir(folder.get());
      if (entry == nullptr && errno != 0) throw InputError(last_error());
      if (entry == nullptr) return listing;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (is_folder(folder.get(), *entry)) {
        listing.folders.emplace(name);
      } else if (wanted_(name)) {
        listing.files.emplace(name, disk_file(child_path(path(), name)));
      } else {
        listing.other_files.emplace(name);
      }
    }
  }

  NameFilter wanted_;
  std::optional<Listing> listing_;
  std::map<std::string, std::unique_ptr<Folder>> children_;
};

}  // namespace

std::unique_ptr<Folder> disk_folder(std::string path, NameFilter wanted) {
  return std::make_unique<DiskFolder>(std::move(path), wanted);
}

File disk_file(std::string path) {
  File file{.path = std::move(path)};
  struct stat status {};
  if (::stat(file.path.c_str(), &status) != 0) {
    file.damage = last_error();
  } else if (!S_ISREG(status.st_mode)) {
    file.damage = "it is not a regular file";
  } else {
    file.size_bytes = static_cast<uint64_t>(status.st_size);
    file.modified_ns =
        status.st_mtim.tv_sec % (INT64_MAX / 1'000'000'000) * 1'000'000'000 + status.st_mtim.tv_nsec;
  }
  return file;
}

std::string child_path(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

}  // namespace rankfold
