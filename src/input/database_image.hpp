#pragma once

#include "input/file.hpp"
#include "support/sqlite.hpp"

namespace rankfold {

/// Shows SQLite the bytes of a FileReader through a VFS of our own. SQLite never sees the path,
/// so it takes no lock and creates nothing beside the input; archive members need no name on disk;
/// and a table scan makes a few large reads, where a parallel file system would crawl on 4 KiB ones.
class DatabaseImage {
 public:
  explicit DatabaseImage(FileReader file);

  /// The image must outlive the connection.
  SqlConnection connect();

  /// Without a last page that is cut short, whose missing rows SQLite would read as NULLs.
  [[nodiscard]] uint64_t size() const { return size_bytes_; }
  /// Returns a SQLite status.
  int read(std::span<char> target, uint64_t offset) noexcept;
  /// Throws what made a read fail, if one did.
  void rethrow_failure() const;

 private:
  FileReader file_;
  uint64_t size_bytes_;
  std::unique_ptr<char[]> window_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.
  uint64_t window_start_ = 0;
  uint64_t window_end_ = 0;
  size_t read_ahead_bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace rankfold
