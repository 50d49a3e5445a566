#include "input/decompressor.hpp"

#include <archive.h>

#include <array>

#include "model/limits.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace rankfold {

class Decompressor::Filter {
 public:
  static bool recognises(const FileReader& file) {
    std::array<char, 6> letters{};
    const std::string_view magic(letters.data(), file.read_at(0, letters));
    return magic.starts_with("\x28\xb5\x2f\xfd") || magic.starts_with("BZh") ||
           magic.starts_with("\xfd\x37zXZ");
  }

  explicit Filter(const FileReader& file) : file_(file) {
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_filter_bzip2(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_entry* entry = nullptr;
    check(archive_read_open(archive_.get(), this, nullptr, next_block, nullptr));
    check(archive_read_next_header(archive_.get(), &entry));
  }

  size_t read(std::span<char> target) {
    const la_ssize_t count = archive_read_data(archive_.get(), target.data(), target.size());
    check(count);
    return static_cast<size_t>(count);
  }

  [[nodiscard]] uint64_t consumed_bytes() const { return archive_filter_bytes(archive_.get(), -1); }

 private:
  void check(la_ssize_t status) const {
    if (status >= 0) return;
    if (failure_) std::rethrow_exception(failure_);
    const char* cause = archive_error_string(archive_.get());
    throw InputError(std::string("the compressed stream is cut short or corrupt (") +
                     (cause != nullptr ? cause : "no cause given") + ")");
  }

  static la_ssize_t next_block(archive* /*handle*/, void* state, const void** block) {
    auto& self = *static_cast<Filter*>(state);
    try {
      const size_t count = self.file_.read_at(self.offset_, self.block_);
      self.offset_ += count;
      *block = self.block_.data();
      return static_cast<la_ssize_t>(count);
    } catch (...) {  // An exception must not cross libarchive's frames.
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  const FileReader& file_;
  Bytes block_ = Bytes(size_t{1} << 16, '\0');
  uint64_t offset_ = 0;
  std::exception_ptr failure_;
  Handle<archive, archive_read_free> archive_{archive_read_new()};
};

Decompressor::Decompressor(const File& file) : file_(file) {
  if (Gunzip::recognises(file_)) gunzip_.emplace(file_);
  if (Filter::recognises(file_)) filter_ = std::make_unique<Filter>(file_);
}

Decompressor::~Decompressor() = default;

size_t Decompressor::read(std::span<char> target) {
  const size_t count = gunzip_   ? gunzip_->read(target)
                       : filter_ ? filter_->read(target)
                                 : file_.read_at(offset_, target);
  offset_ += count;
  if (offset_ > limits::expansion_sample_bytes && (gunzip_ || filter_)) check_expansion();
  return count;
}

/// By the rate so far, since reading all the way to the limit would take many seconds.
void Decompressor::check_expansion() const {
  const uint64_t consumed_bytes = gunzip_ ? gunzip_->consumed_bytes() : filter_->consumed_bytes();
  const uint64_t limit_bytes =
      limits::archive_allowance_bytes + file_.size() * limits::archive_expansion_ratio;
  const uint64_t ratio = offset_ / std::max<uint64_t>(1, consumed_bytes);
  if (offset_ > limit_bytes || ratio > limit_bytes / file_.size())
    throw_over_limit("its expanded size, at " + std::to_string(ratio) + " times its own,",
                     readable_size(limit_bytes));
}

void read_unzipped(const File& file, uint64_t limit_bytes, std::string& bytes, std::string_view end_mark) {
  constexpr size_t least_bytes = size_t{1} << 14;
  Decompressor input(file);
  size_t size = 0;
  bytes.resize(end_mark.empty() ? std::min(input.stored_bytes(), limit_bytes) + 1 : least_bytes);
  while (const size_t count = input.read(std::span(bytes).subspan(size))) {
    size += count;
    if (size > limit_bytes) throw_over_limit("its size", readable_size(limit_bytes));
    if (size < bytes.size()) continue;
    if (!end_mark.empty() && bytes.find(end_mark) != std::string::npos) break;
    bytes.resize(std::min<uint64_t>(2 * size + least_bytes, limit_bytes + 1));
  }
  bytes.resize(size);
}

}  // namespace rankfold
