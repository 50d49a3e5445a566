#include "input/file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

#include "model/issue.hpp"
#include "support/text.hpp"

namespace rankfold {

FileReader::FileReader(const File& file) : size_bytes_(file.size_bytes) {
  if (!file.damage.empty()) throw InputError(file.damage);
  if (file.size_bytes == 0) throw InputError("the file is empty");
  if (file.pieces) {
    pieces_ = *file.pieces;
    return;
  }
  try {
    disk_ = OsFile(file.path, O_RDONLY | O_NONBLOCK);
  } catch (const std::system_error& error) {
    // Running out of descriptors or memory says nothing about the file.
    const int cause = error.code().value();
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM) throw;
    throw InputError(error.code().message());
  }
}

FileReader::FileReader(OsFile opened) : disk_(std::move(opened)), size_bytes_(disk_.size()) {}

size_t FileReader::read_at(uint64_t offset, std::span<char> target) const {
  if (offset >= size_bytes_) return 0;
  target = target.first(std::min<uint64_t>(target.size(), size_bytes_ - offset));
  if (disk_.is_open()) {
    try {
      return disk_.read_at(offset, target);
    } catch (const std::system_error& error) {
      throw InputError(error.code().message());
    }
  }
  for (size_t done = 0; done < target.size();) {
    const Blob& piece = pieces_[(offset + done) / File::piece_bytes];
    const size_t start = (offset + done) % File::piece_bytes;
    const size_t count = std::min(target.size() - done, piece.size() - start);
    piece.read_at(start, target.subspan(done, count));
    done += count;
  }
  return target.size();
}

void start_reading(const File& file) {
  constexpr off_t most_bytes = off_t{16} << 20;
  if (file.pieces || !file.damage.empty()) return;
  try {
    ::posix_fadvise(OsFile(file.path, O_RDONLY | O_NONBLOCK).descriptor(), 0, most_bytes,
                    POSIX_FADV_WILLNEED);
  } catch (const std::system_error&) {
    return;
  }
}

void read_text(const File& file, uint64_t limit_bytes, std::string& text) {
  if (file.size_bytes > limit_bytes) {
    // Rounded, the two could look the same.
    throw_over_limit("its size of " + counted(file.size_bytes, "byte"),
                     counted(limit_bytes, "byte") + " (" + readable_size(limit_bytes) + ")");
  }
  const FileReader reader(file);
  text.reserve(reader.size() + text_padding_bytes);
  text.resize(reader.size());
  text.resize(reader.read_at(0, text));
  remove_byte_order_mark(text);
}

void remove_byte_order_mark(std::string& text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError("the file is UTF-16; save it as UTF-8");
  }
}

}  // namespace rankfold
