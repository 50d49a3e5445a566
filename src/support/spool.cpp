#include "support/spool.hpp"

#include <fcntl.h>

#include <mutex>

#include "support/os_file.hpp"

namespace rankfold {

struct Spool::Space {
  std::mutex mutex;
  size_t free_memory_bytes = 0;
  OsFile scratch;
  uint64_t scratch_end = 0;
};

struct Blob::Stored {
  std::shared_ptr<Spool::Space> space;
  size_t size = 0;
  Bytes memory;
  std::optional<uint64_t> scratch_offset;

  ~Stored() {
    constexpr size_t worth_a_system_call_bytes = size_t{1} << 20;
    if (!scratch_offset) {
      const std::lock_guard lock(space->mutex);
      space->free_memory_bytes += memory.size();
    } else if (size >= worth_a_system_call_bytes) {
      ::fallocate(space->scratch.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(*scratch_offset), static_cast<off_t>(size));
    }
  }
};

size_t Blob::size() const { return stored_->size; }

void Blob::read_at(size_t offset, std::span<char> target) const {
  const size_t count = stored_->scratch_offset
                           ? stored_->space->scratch.read_at(*stored_->scratch_offset + offset, target)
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
      if (!space_->scratch.is_open()) space_->scratch = OsFile::scratch();
      stored->scratch_offset = space_->scratch_end;
      space_->scratch_end += bytes.size();
    }
  }
  if (stored->scratch_offset) {
    space_->scratch.write_at(*stored->scratch_offset, bytes);
  } else {
    bytes.shrink_to_fit();
    stored->memory = std::move(bytes);
  }
  Blob blob;
  blob.stored_ = std::move(stored);
  return blob;
}

}  // namespace rankfold
