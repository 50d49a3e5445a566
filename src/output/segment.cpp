#include "output/segment.hpp"

#include <algorithm>
#include <array>

#include "output/record_encoder.hpp"
#include "support/short_text.hpp"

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

/// A number that counts up, kept as a varint. Only the last byte changes, 127 times out of 128.
class CountingVarint {
 public:
  explicit CountingVarint(uint64_t value) : value_(value) { encode(); }

  void advance() {
    if (++value_ % 128 == 0) encode();
  }
  [[nodiscard]] size_t size() const { return size_; }
  void put(char* at) const {
    short_text::copy(at, {bytes_.data(), size_});
    at[size_ - 1] = static_cast<char>(last_byte_ | value_ % 128);
  }

 private:
  void encode() {
    size_ = static_cast<size_t>(put_varint(bytes_.data(), value_) - bytes_.data());
    last_byte_ = static_cast<uint8_t>(bytes_[size_ - 1]);
  }

  uint64_t value_;
  std::array<char, longest_varint_bytes> bytes_{};
  size_t size_ = 0;
  uint64_t last_byte_ = 0;
};

/// Encodes each row in its place among the cells of the current leaf, which move into their page together.
class SegmentWriter final : public RowSink {
 public:
  SegmentWriter(const Table& table, ChunkInfo info, SegmentStore::Poster post)
      : encoder_(table),
        info_(std::move(info)),
        post_(post),
        rowid_(static_cast<uint64_t>(info_.position) << 32U) {}

  void add_row(std::span<const Value> row) override {
    if (row_count_ == UINT32_MAX) throw std::length_error("one rank has more than 4 billion rows in a table");
    rowid_.advance();
    // A cell opens with its record's size, which most often takes as many bytes as the last one's did.
    const size_t rowid_bytes = rowid_.size();
    const size_t guessed_start = cells_bytes_ + size_varint_bytes_ + rowid_bytes;
    const size_t record_bytes = encoder_.encode(row, cells_, guessed_start);
    size_varint_bytes_ = varint_bytes(record_bytes);

    const size_t local_bytes = local_bytes_of(record_bytes);
    const bool overflows = local_bytes < record_bytes;
    const size_t cell_bytes =
        size_varint_bytes_ + rowid_bytes + local_bytes + (overflows ? pointer_bytes : 0);
    if (leaf_header_bytes + 2 * (cell_starts_.size() + 1) + cells_bytes_ + cell_bytes > page_bytes) {
      close_leaf();
      if (pages_.size() >= chunk_bytes) post_chunk();
      pages_.reserve(chunk_bytes + page_bytes);  // Most segments are one page or many.
    }
    const size_t start = cells_bytes_ + size_varint_bytes_ + rowid_bytes;
    if (start != guessed_start) std::memmove(&cells_[start], &cells_[guessed_start], record_bytes);
    rowid_.put(put_varint(&cells_[cells_bytes_], record_bytes));
    if (overflows) spill(start + local_bytes, record_bytes - local_bytes);
    cell_starts_.push_back(static_cast<uint16_t>(cells_bytes_));
    cells_bytes_ += cell_bytes;
    ++row_count_;
  }

  void commit() override {
    if (row_count_ == 0) return;
    close_leaf();
    info_.fate = ChunkInfo::Fate::committed;
    post_chunk();
  }

 private:
  void close_leaf() {
    const size_t leaf_offset = pages_.size();
    const size_t content_start = page_bytes - cells_bytes_;
    pages_.append(content_start, '\0').append(cells_.data(), std::exchange(cells_bytes_, 0));
    char* leaf = pages_.data() + leaf_offset;
    put_page_header(leaf, leaf_type, cell_starts_.size(), content_start);
    for (size_t cell = 0; cell < cell_starts_.size(); ++cell) {
      put_u16(leaf + leaf_header_bytes + 2 * cell, content_start + cell_starts_[cell]);
    }
    cell_starts_.clear();
    for (const size_t start : std::exchange(pointer_starts_, {})) {
      info_.pointer_offsets.push_back(static_cast<uint32_t>(leaf_offset + content_start + start));
    }
    info_.leaves.push_back({static_cast<uint32_t>(leaf_offset / page_bytes), row_count_});
  }

  /// Moves a record's end to a chain of overflow pages, and leaves the first one's number in its place.
  void spill(size_t start, size_t size_bytes) {
    const auto first_page = static_cast<uint32_t>(pages_.size() / page_bytes);
    for (std::string_view rest(&cells_[start], size_bytes); !rest.empty();) {
      const size_t offset = pages_.size();
      pages_.resize(offset + page_bytes);
      rest.remove_prefix(rest.copy(&pages_[offset + pointer_bytes], page_bytes - pointer_bytes));
      if (rest.empty()) break;
      put_u32(&pages_[offset], static_cast<uint32_t>(offset / page_bytes + 1));
      info_.pointer_offsets.push_back(static_cast<uint32_t>(offset));
    }
    put_u32(&cells_[start], first_page);
    pointer_starts_.push_back(start);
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
  CountingVarint rowid_;
  Bytes pages_;
  std::vector<char> cells_;
  size_t cells_bytes_ = 0;
  std::vector<uint16_t> cell_starts_;
  std::vector<size_t> pointer_starts_;  // Of overflow pages' numbers, within the cells.
  size_t size_varint_bytes_ = 1;
  uint32_t row_count_ = 0;
};

}  // namespace

std::string_view Chunk::moved_to(uint32_t first_page) const {
  for (const uint32_t offset : info.pointer_offsets)
    put_u32(&pages[offset], get_u32(&pages[offset]) + first_page);
  return {pages.data(), pages.size()};
}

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
