#pragma once

#include <memory>
#include <optional>

#include "input/gunzip.hpp"

namespace rankfold {

/// Streams the contents of a plain file, or of one compressed with gzip, zstd, bzip2 or xz.
class Decompressor {
 public:
  explicit Decompressor(const File& file);
  Decompressor(const Decompressor&) = delete;
  ~Decompressor();

  /// Returns 0 at the end. Faults are InputErrors, as is an expansion past the limit.
  size_t read(std::span<char> target);
  [[nodiscard]] uint64_t stored_bytes() const { return file_.size(); }

 private:
  class Filter;
  void check_expansion() const;

  FileReader file_;
  std::optional<Gunzip> gunzip_;  // libarchive ignores a gzip checksum.
  std::unique_ptr<Filter> filter_;
  uint64_t offset_ = 0;  // In the contents.
};

/// Reads a file's contents, unzipped, into `bytes`: all of them, or at least up to the first `end_mark`.
void read_unzipped(const File& file, uint64_t limit_bytes, std::string& bytes,
                   std::string_view end_mark = {});

}  // namespace rankfold
