#include "output/page_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/sqlite.hpp"

namespace rankfold {
namespace {

using namespace pages;
using Page = std::array<char, page_bytes>;

constexpr size_t most_children = (page_bytes - interior_header_bytes) / (2 + 4 + longest_varint_bytes);
constexpr size_t most_free_pages_per_trunk = page_bytes / 4 - 8;

constexpr uint64_t header_page_count_offset = 28;  // Followed by the first trunk and the free page count.

}  // namespace

PageFile::PageFile(const std::string& path, const Tables& tables) : file_(path) {
  const SqlConnection empty(":memory:", SQLITE_OPEN_READWRITE);
  empty.execute(fmt::format("PRAGMA page_size={}; PRAGMA auto_vacuum=NONE", page_bytes));
  for (const Table* table : tables) {
    empty.execute(create_statement(*table));
    empty.query("SELECT rootpage FROM sqlite_master WHERE name = " + sql_literal(table->name),
                [&](const SqlRow& row) { roots_.push_back(static_cast<PageNumber>(row.integer(0))); });
  }
  sqlite3_int64 size = 0;
  const Handle<unsigned char, sqlite3_free> image(sqlite3_serialize(empty.handle(), "main", &size, 0));
  if (!image) throw std::bad_alloc();
  file_.write_at(0, {reinterpret_cast<const char*>(image.get()), static_cast<size_t>(size)});
  next_page_ = static_cast<PageNumber>(static_cast<size_t>(size) / page_bytes + 1);
}

PageNumber PageFile::allocate(uint32_t count) {
  if (count > last_page - next_page_) throw std::length_error("the result is over SQLite's limit of 16 TiB");
  if (next_page_ <= lock_byte_page && next_page_ + count > lock_byte_page) {
    while (next_page_ < lock_byte_page) free_pages_.push_back(next_page_++);
    ++next_page_;
  }
  return std::exchange(next_page_, next_page_ + count);
}

PageNumber PageFile::place(const ChunkInfo& info, uint32_t page_count) {
  const std::lock_guard lock(mutex_);
  const PageNumber first = allocate(page_count);
  Segment& segment = segments_[info.segment];
  segment.table = info.table;
  segment.position = info.position;
  segment.is_committed = info.fate == ChunkInfo::Fate::committed;
  segment.extents.push_back({first, page_count});
  for (const ChunkInfo::Leaf& leaf : info.leaves)
    segment.leaves.push_back({first + leaf.page, leaf.last_row});
  if (segment.is_committed) {
    segment.leaves.shrink_to_fit();
    row_count_ += segment.leaves.back().last_row;
  }
  return first;
}

void PageFile::add(Bytes& chunk_message) {
  const Chunk chunk = parse_chunk(chunk_message);
  const PageNumber first = place(chunk.info, static_cast<uint32_t>(chunk.pages.size() / page_bytes));
  file_.write_at(offset_of(first), chunk.moved_to(first));
}

void PageFile::write_interior(PageNumber page, std::span<const Child> children) {
  Page bytes{};
  size_t content_start = page_bytes;
  size_t cell_count = 0;
  for (const Child& child : children.first(children.size() - 1)) {
    content_start -= 4 + varint_bytes(child.last_rowid);
    put_u32(&bytes[content_start], child.page);
    put_varint(&bytes[content_start + 4], child.last_rowid);
    put_u16(&bytes[interior_header_bytes + 2 * cell_count++], content_start);
  }
  put_page_header(bytes.data(), interior_type, cell_count, content_start);
  put_u32(&bytes[leaf_header_bytes], children.back().page);
  file_.write_at(offset_of(page), {bytes.data(), bytes.size()});
}

void PageFile::link(PageNumber root, std::vector<Child> children) {
  if (children.empty()) return;
  if (children.size() == 1) {
    // An interior page needs two children, so a lone leaf moves into the root.
    Page leaf{};
    file_.write_at(offset_of(root), {leaf.data(), file_.read_at(offset_of(children.front().page), leaf)});
    free_pages_.push_back(children.front().page);
    return;
  }
  while (children.size() > most_children) {
    // Dealt evenly, so that the last parent is never left with one child.
    const size_t parent_count = (children.size() + most_children - 1) / most_children;
    std::vector<Child> parents;
    for (size_t parent = 0; parent < parent_count; ++parent) {
      const size_t start = children.size() * parent / parent_count;
      const size_t end = children.size() * (parent + 1) / parent_count;
      parents.push_back({allocate(1), children[end - 1].last_rowid});
      write_interior(parents.back().page, std::span(children).subspan(start, end - start));
    }
    children = std::move(parents);
  }
  write_interior(root, children);
}

PageNumber PageFile::write_freelist() {
  PageNumber next_trunk = 0;
  for (std::span<const PageNumber> rest = free_pages_; !rest.empty();) {
    const size_t count = std::min(rest.size() - 1, most_free_pages_per_trunk);
    Page trunk{};
    put_u32(trunk.data(), next_trunk);
    put_u32(&trunk[4], static_cast<uint32_t>(count));
    for (size_t i = 0; i < count; ++i) put_u32(&trunk[8 + 4 * i], rest[i + 1]);
    next_trunk = rest.front();
    file_.write_at(offset_of(next_trunk), {trunk.data(), trunk.size()});
    rest = rest.subspan(count + 1);
  }
  return next_trunk;
}

void PageFile::finish() {
  std::vector<std::map<int32_t, const Segment*>> committed(roots_.size());
  for (const auto& [id, segment] : segments_) {
    if (!segment.is_committed) {
      for (const Extent& extent : segment.extents) {
        for (uint32_t i = 0; i < extent.count; ++i) free_pages_.push_back(extent.first + i);
      }
    } else if (!committed[segment.table].emplace(segment.position, &segment).second) {
      throw std::logic_error("two segments claim one position");
    }
  }
  for (size_t table = 0; table < roots_.size(); ++table) {
    std::vector<Child> leaves;
    for (const auto& [position, segment] : committed[table]) {
      for (const ChunkInfo::Leaf& leaf : segment->leaves) {
        leaves.push_back({leaf.page, static_cast<uint64_t>(position) << 32U | leaf.last_row});
      }
    }
    link(roots_[table], std::move(leaves));
  }
  segments_.clear();

  std::array<char, 12> counts{};
  put_u32(counts.data(), next_page_ - 1);
  put_u32(&counts[4], write_freelist());
  put_u32(&counts[8], static_cast<uint32_t>(free_pages_.size()));
  file_.write_at(header_page_count_offset, {counts.data(), counts.size()});
  file_.finish();
}

}  // namespace rankfold
