#pragma once

#include <atomic>
#include <future>
#include <mutex>

#include "support/os_file.hpp"

namespace rankfold {

/// A large new file. It is synced in the background while it is written, so that the disk works as
/// we compute and the last sync has little left to do.
class OutputFile {
 public:
  /// `path` must not exist. Once synced, only its first `cached_bytes` stay in the page cache.
  explicit OutputFile(const std::string& path, uint64_t cached_bytes = uint64_t{256} << 20);

  /// Thread-safe.
  void write_at(uint64_t offset, std::string_view bytes);
  void append(std::string_view bytes) { write_at(written_bytes_, bytes); }
  [[nodiscard]] size_t read_at(uint64_t offset, std::span<char> target) const {
    return file_.read_at(offset, target);
  }
  /// Throws if a background sync has failed, which the system reports only once.
  void finish();

 private:
  void reserve_after(uint64_t offset);
  void await_sync();

  OsFile file_;
  uint64_t cached_bytes_;
  std::atomic<uint64_t> written_bytes_ = 0;
  std::mutex mutex_;
  bool may_reserve_;
  uint64_t reserved_end_ = 0;
  uint64_t synced_bytes_ = 0;
  std::future<void> sync_;
};

}  // namespace rankfold
