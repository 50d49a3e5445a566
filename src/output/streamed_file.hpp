#pragma once

#include <fcntl.h>

#include "support/os_file.hpp"

namespace rankfold {

/// A new file that is written from front to back, with the disk kept busy meanwhile.
class StreamedFile {
 public:
  explicit StreamedFile(const std::string& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {}

  void write(std::string_view bytes) {
    constexpr uint64_t writeback_stride_bytes = uint64_t{8} << 20;
    file_.write_at(size_bytes_, bytes);
    size_bytes_ += bytes.size();
    if (size_bytes_ - flushed_bytes_ < writeback_stride_bytes) return;
    file_.start_writeback(flushed_bytes_, size_bytes_ - flushed_bytes_);
    flushed_bytes_ = size_bytes_;
  }

 private:
  OsFile file_;
  uint64_t size_bytes_ = 0;
  uint64_t flushed_bytes_ = 0;
};

}  // namespace rankfold
