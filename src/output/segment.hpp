#pragma once

#include <atomic>
#include <tuple>

#include "model/table.hpp"
#include "output/page_format.hpp"
#include "support/function_ref.hpp"
#include "support/wire.hpp"

namespace rankfold {

/// A segment is one RowSink's rows as finished leaf pages. It travels in chunks: some pages, then
/// this description. Page numbers count from the chunk's start, so its maker needs no word from
/// the process that places it in the file.
struct ChunkInfo {
  enum class Fate : uint8_t { continues, committed };
  struct Leaf {
    uint32_t page;
    uint32_t last_row;
  };

  uint64_t segment = 0;
  uint32_t table = 0;
  int32_t position = 0;  // Rowids are position << 32 | row.
  Fate fate = Fate::continues;
  std::vector<Leaf> leaves;
  std::vector<uint32_t> pointer_offsets;  // Where the pages hold an overflow page's number.

  static auto fields(auto& self) {
    return std::tie(self.segment, self.table, self.position, self.fate, self.leaves, self.pointer_offsets);
  }
};

struct Chunk {
  ChunkInfo info;
  std::span<char> pages;

  /// The pages, made to stand in a file from `first_page` on. Call it once.
  [[nodiscard]] std::string_view moved_to(uint32_t first_page) const;
};

Chunk parse_chunk(Bytes& message);

/// The TableStore of the fast path: encodes rows where they are made, and posts the chunks.
class SegmentStore final : public TableStore {
 public:
  using Poster = FunctionRef<void(Bytes chunk)>;

  /// `store_id` tells this store from every other that posts to the same file.
  SegmentStore(Tables tables, uint32_t store_id, Poster post)
      : tables_(std::move(tables)), next_segment_(uint64_t{store_id} << 32U), post_(post) {}

  std::unique_ptr<RowSink> open(const Table& table, int32_t position) override;

 private:
  Tables tables_;
  std::atomic<uint64_t> next_segment_;
  Poster post_;
};

}  // namespace rankfold
