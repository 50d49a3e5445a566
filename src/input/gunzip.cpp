#include "input/gunzip.hpp"

#include <array>

namespace rankfold {

bool Gunzip::recognises(const FileReader& file, uint64_t offset) {
  std::array<char, 2> magic{};
  return file.read_at(offset, magic) == magic.size() && magic == std::array{'\x1f', '\x8b'};
}

Gunzip::Gunzip(const FileReader& file) : file_(file), input_(size_t{1} << 18, '\0') {
  constexpr int gzip_wrapper = 16;
  if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
}

size_t Gunzip::read(std::span<char> target) {
  stream_.next_out = reinterpret_cast<Bytef*>(target.data());
  stream_.avail_out = static_cast<uInt>(target.size());
  while (!ended_ && stream_.avail_out == target.size()) {
    if (stream_.avail_in == 0) {
      stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
      stream_.avail_in = static_cast<uInt>(file_.read_at(offset_, input_));
      offset_ += stream_.avail_in;
    }
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      ended_ = !recognises(file_, offset_ - stream_.avail_in);
      inflateReset(&stream_);
    } else if (status == Z_BUF_ERROR) {
      throw InputError("the gzip stream is cut short");
    } else if (status != Z_OK) {
      throw CorruptStream(std::string("the gzip stream is corrupt (") +
                          (stream_.msg != nullptr ? stream_.msg : zError(status)) + ")");
    }
  }
  return target.size() - stream_.avail_out;
}

}  // namespace rankfold
