#include "output/output_file.hpp"

#include <fcntl.h>

namespace rankfold {

OutputFile::OutputFile(const std::string& path) : file_(path, O_RDWR | O_CREAT | O_EXCL) {}

void OutputFile::write_at(uint64_t offset, std::string_view bytes) {
  constexpr uint64_t sync_stride_bytes = uint64_t{16} << 20;
  file_.write_at(offset, bytes);
  written_bytes_ += bytes.size();

  const std::lock_guard lock(mutex_);
  if (written_bytes_ - synced_bytes_ < sync_stride_bytes) return;
  if (sync_.valid() && sync_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  finish();
  synced_bytes_ = written_bytes_;
  sync_ = std::async(std::launch::async, [this] {
    file_.sync();
    // A huge result would push the input that is still to be read out of the page cache.
    constexpr off_t cached_bytes = off_t{256} << 20;
    ::posix_fadvise(file_.descriptor(), cached_bytes, 0, POSIX_FADV_DONTNEED);
  });
}

void OutputFile::finish() {
  if (sync_.valid()) sync_.get();
}

}  // namespace rankfold
