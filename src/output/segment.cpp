#include "output/segment.hpp"

#include <algorithm>

#include "output/record_encoder.hpp"

namespace rankfold {
namespace {

using namespace pages;

constexpr size_t chunk_bytes = 64 * page_bytes;  // Large enough for a disk, small enough for a cache.
constexpr size_t pointer_bytes = 4;

/// How much of a record stays in its leaf; the format prescribes this.
size_t local_bytes_of(size_t record_bytes) {
  constexpr size_t most = page_bytes - 35;
  constexpr size_t least = (page_bytes - 12) * 32 / 255 - 23;
  if (record_bytes <= most) return record_bytes;
  const size_t filling_last_overflow_page = least + (record_bytes - least) % (page_bytes - pointer_bytes);
  return filling_last_overflow_page <= most ? filling_last_overflow_page : least;
}

class SegmentWriter final : public RowSink {
 public:
  SegmentWriter(const Table& table, ChunkInfo info, SegmentStore::Poster post)
      : encoder_(table), info_(std::move(info)), post_(post) {}

  void add_row(std::span<const Value> row) override {
    if (row_count_ == UINT32_MAX) throw std::length_error("one rank has more than 4 billion rows in a table");
    const std::string_view record = encoder_.encode(row);
    const uint64_t rowid = static_cast<uint64_t>(info_.position) << 32U | (row_count_ + 1);
    const size_t local_bytes = local_bytes_of(record.size());
    const bool overflows = local_bytes < record.size();
    const size_t cell_bytes =
        varint_bytes(record.size()) + varint_bytes(rowid) + local_bytes + (overflows ? pointer_bytes : 0);
    if (leaf_header_bytes + 2 * (cell_count_ + 1) + cell_bytes > content_start_) start_leaf();

    content_start_ -= cell_bytes;
    char* leaf = pages_.data() + leaf_offset_;
    put_u16(leaf + leaf_header_bytes + 2 * cell_count_++, content_start_);
    // GCC would expand memcpy to `rep movs`, which is slow to start for a hundred bytes.
    std::memmove(put_varint(put_varint(leaf + content_start_, record.size()), rowid), record.data(),
                 local_bytes);
    ++row_count_;
    if (overflows)
      spill(record.substr(local_bytes), leaf_offset_ + content_start_ + cell_bytes - pointer_bytes);
  }

  void commit() override {
    close_leaf();
    info_.fate = ChunkInfo::Fate::committed;
    if (row_count_ > 0) post_chunk();
  }

 private:
  size_t add_page() {
    pages_.resize(pages_.size() + page_bytes);
    return pages_.size() - page_bytes;
  }

  void close_leaf() {
    if (cell_count_ == 0) return;
    put_page_header(pages_.data() + leaf_offset_, leaf_type, cell_count_, content_start_);
    info_.leaves.push_back({static_cast<uint32_t>(leaf_offset_ / page_bytes), row_count_});
    cell_count_ = 0;
  }

  void start_leaf() {
    close_leaf();
    if (pages_.size() >= chunk_bytes) post_chunk();
    // Most segments are one page or many.
    if (row_count_ > 0 && pages_.capacity() < chunk_bytes) pages_.reserve(chunk_bytes + page_bytes);
    leaf_offset_ = add_page();
    content_start_ = page_bytes;
  }

  void spill(std::string_view rest, size_t pointer_offset) {
    while (!rest.empty()) {
      const size_t page_offset = add_page();
      put_u32(pages_.data() + pointer_offset, static_cast<uint32_t>(page_offset / page_bytes));
      info_.pointer_offsets.push_back(static_cast<uint32_t>(pointer_offset));
      rest.remove_prefix(rest.copy(pages_.data() + page_offset + pointer_bytes, page_bytes - pointer_bytes));
      pointer_offset = page_offset;
    }
  }

  void post_chunk() {
    const uint64_t pages_bytes = pages_.size();
    wire::write(pages_, info_);
    wire::write(pages_, pages_bytes);
    post_(std::exchange(pages_, {}));
    info_.leaves.clear();
    info_.pointer_offsets.clear();
  }

  RecordEncoder encoder_;
  ChunkInfo info_;
  SegmentStore::Poster post_;
  Bytes pages_;
  size_t leaf_offset_ = 0;
  size_t content_start_ = 0;
  size_t cell_count_ = 0;
  uint32_t row_count_ = 0;
};

}  // namespace

Chunk parse_chunk(Bytes& message) {
  const std::string_view whole = message;
  const auto pages_bytes = unpack<uint64_t>(whole.substr(whole.size() - sizeof(uint64_t)));
  return {unpack<ChunkInfo>(whole.substr(pages_bytes)), {message.data(), pages_bytes}};
}

std::unique_ptr<RowSink> SegmentStore::open(const Table& table, int32_t position) {
  const auto found = std::find(tables_.begin(), tables_.end(), &table);
  if (found == tables_.end() || position < 0)
    throw std::logic_error("no place for rows of " + std::string(table.name));
  const ChunkInfo info{next_segment_++, static_cast<uint32_t>(found - tables_.begin()), position};
  return std::make_unique<SegmentWriter>(table, info, post_);
}

}  // namespace rankfold
