#include "support/spool.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "support/os_file.hpp"

namespace rankfold {

struct ScratchFile {
  OsFile file;
  uint64_t end = 0;
  std::atomic<int> writer_count = 0;
};

struct Spool::Space {
  std::mutex mutex;
  size_t free_memory_bytes = 0;
  // A file system lets one thread at a time write to a file. More files would use up descriptors.
  std::array<ScratchFile, 4> scratch;
};

struct Blob::Stored {
  std::shared_ptr<Spool::Space> space;
  size_t size = 0;
  Bytes memory;
  ScratchFile* scratch = nullptr;
  uint64_t scratch_offset = 0;

  ~Stored() {
    constexpr size_t worth_a_system_call_bytes = size_t{1} << 20;
    if (scratch == nullptr) {
      const std::lock_guard lock(space->mutex);
      space->free_memory_bytes += memory.size();
    } else if (size >= worth_a_system_call_bytes) {
      ::fallocate(scratch->file.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(scratch_offset), static_cast<off_t>(size));
    }
  }
};

size_t Blob::size() const { return stored_->size; }

void Blob::read_at(size_t offset, std::span<char> target) const {
  const size_t count = stored_->scratch != nullptr
                           ? stored_->scratch->file.read_at(stored_->scratch_offset + offset, target)
                           : stored_->memory.copy(target.data(), target.size(), offset);
  if (count != target.size()) throw std::runtime_error("scratch space lost data");
}

Bytes Blob::read() const {
  Bytes bytes(size(), '\0');
  read_at(0, bytes);
  return bytes;
}

Spool::Spool(size_t memory_budget_bytes) : space_(std::make_shared<Space>()) {
  space_->free_memory_bytes = memory_budget_bytes;
}

Blob Spool::store(Bytes bytes) const {
  auto stored = std::make_shared<Blob::Stored>();
  stored->space = space_;
  stored->size = bytes.size();
  {
    const std::lock_guard lock(space_->mutex);
    if (bytes.size() <= space_->free_memory_bytes) {
      space_->free_memory_bytes -= bytes.size();
    } else {
      ScratchFile& scratch =
          *std::min_element(space_->scratch.begin(), space_->scratch.end(),
                            [](auto& a, auto& b) { return a.writer_count < b.writer_count; });
      if (!scratch.file.is_open()) scratch.file = OsFile::scratch();
      stored->scratch = &scratch;
      stored->scratch_offset = std::exchange(scratch.end, scratch.end + bytes.size());
      ++scratch.writer_count;
    }
  }
  if (stored->scratch != nullptr) {
    stored->scratch->file.write_at(stored->scratch_offset, bytes);
    --stored->scratch->writer_count;
  } else {
    bytes.shrink_to_fit();
    stored->memory = std::move(bytes);
  }
  Blob blob;
  blob.stored_ = std::move(stored);
  return blob;
}

}  // namespace rankfold
