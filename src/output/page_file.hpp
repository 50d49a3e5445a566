#pragma once

#include <map>
#include <mutex>

#include "output/output_file.hpp"
#include "output/segment.hpp"

namespace rankfold {

/// A SQLite database assembled from segments. The library writes the schema; chunks are appended in
/// whatever order they come; finish() links the committed ones under interior pages.
class PageFile {
 public:
  /// Creates `path`, which must not exist.
  PageFile(const std::string& path, const Tables& tables);

  /// Thread-safe.
  void add(Bytes& chunk_message);
  /// For a chunk that the caller writes. Returns its first page. Thread-safe.
  pages::PageNumber place(const ChunkInfo& info, uint32_t page_count);

  /// Makes the file a database, in which the pages of uncommitted segments are free.
  void finish();

  [[nodiscard]] uint64_t size_bytes() const { return pages::offset_of(next_page_); }
  [[nodiscard]] uint64_t row_count() const { return row_count_; }

 private:
  using PageNumber = pages::PageNumber;
  struct Extent {
    PageNumber first;
    uint32_t count;
  };
  struct Segment {
    uint32_t table = 0;
    int32_t position = 0;
    bool is_committed = false;
    std::vector<ChunkInfo::Leaf> leaves;
    std::vector<Extent> extents;
  };
  struct Child {
    PageNumber page;
    uint64_t last_rowid;
  };

  PageNumber allocate(uint32_t count);
  void link(PageNumber root, std::vector<Child> children);
  void write_interior(PageNumber page, std::span<const Child> children);
  /// Returns the first trunk page, or 0.
  PageNumber write_freelist();

  OutputFile file_;
  std::vector<PageNumber> roots_;
  std::mutex mutex_;
  PageNumber next_page_ = 1;

  uint64_t row_count_ = 0;
  std::map<uint64_t, Segment> segments_;
  std::vector<PageNumber> free_pages_;
};

}  // namespace rankfold
