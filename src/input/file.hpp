#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "support/os_file.hpp"
#include "support/spool.hpp"

namespace rankfold {

/// An input file: on disk, or an archive member whose bytes are staged in a Spool.
struct File {
  static constexpr size_t piece_bytes = size_t{4} << 20;

  std::string path;  // Inside an archive, the archive's path followed by the member's.
  uint64_t size_bytes = 0;
  std::string damage;                       // Why it cannot be read, if that is known already.
  std::optional<std::vector<Blob>> pieces;  // Of piece_bytes each. They stay in their process.

  int64_t modified_ns = 0;

  static auto fields(auto& self) {
    return std::tie(self.path, self.size_bytes, self.damage, self.modified_ns);
  }
};

/// Read access to a File. A file that is damaged, empty or unreadable gives an InputError.
class FileReader {
 public:
  explicit FileReader(const File& file);
  explicit FileReader(OsFile opened);

  [[nodiscard]] uint64_t size() const { return size_bytes_; }
  /// Fills `target`, or less of it at the end of the file; returns the bytes read.
  [[nodiscard]] size_t read_at(uint64_t offset, std::span<char> target) const;

 private:
  OsFile disk_;
  std::vector<Blob> pieces_;
  uint64_t size_bytes_ = 0;
};

/// Asks the system to fetch the file's start in the background. A failure shows when it is read.
void start_reading(const File& file);

/// The room that read_text() leaves behind the text, for parsers that look ahead.
constexpr size_t text_padding_bytes = 256;

/// Reads a UTF-8 file whole into `text`, less any byte order mark.
void read_text(const File& file, uint64_t limit_bytes, std::string& text);

/// Throws InputError for that of UTF-16.
void remove_byte_order_mark(std::string& text);

}  // namespace rankfold
