#include "output/output_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

namespace rankfold {
namespace {

constexpr uint64_t sync_stride_bytes = uint64_t{16} << 20;
constexpr uint64_t reserve_stride_bytes = uint64_t{64} << 20;

bool is_on_ext4(const OsFile& file) {
  struct statfs system {};
  return ::fstatfs(file.descriptor(), &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, uint64_t cached_bytes)
    : file_(path, O_RDWR | O_CREAT | O_EXCL), cached_bytes_(cached_bytes), may_reserve_(is_on_ext4(file_)) {}

void OutputFile::write_at(uint64_t offset, std::string_view bytes) {
  file_.write_at(offset, bytes);
  written_bytes_ += bytes.size();

  const std::lock_guard lock(mutex_);
  reserve_after(offset + bytes.size());
  if (written_bytes_ - synced_bytes_ < sync_stride_bytes) return;
  if (sync_.valid() && sync_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  await_sync();
  synced_bytes_ = written_bytes_;
  sync_ = std::async(std::launch::async, [this] {
    file_.sync();
    // A huge result would push the input that is still to be read out of the page cache.
    ::posix_fadvise(file_.descriptor(), static_cast<off_t>(cached_bytes_), 0, POSIX_FADV_DONTNEED);
  });
}

/// Writing to reserved blocks takes ext4 half the CPU time. On network file systems it can cost more than it
/// saves, and a stale size would make the trimming unsafe.
void OutputFile::reserve_after(uint64_t offset) {
  if (!may_reserve_ || written_bytes_ < sync_stride_bytes || offset + sync_stride_bytes < reserved_end_)
    return;
  const uint64_t start = std::max(offset, reserved_end_);
  reserved_end_ = start + reserve_stride_bytes;
  // If the disk is too full for this, the result may still fit.
  may_reserve_ = ::fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                             reserve_stride_bytes) == 0;
}

void OutputFile::await_sync() {
  if (sync_.valid()) sync_.get();
}

void OutputFile::finish() {
  await_sync();
  if (reserved_end_ > 0) file_.free_blocks_past_end();
}

}  // namespace rankfold
