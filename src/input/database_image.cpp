#include "input/database_image.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "model/issue.hpp"

namespace rankfold {
namespace {

constexpr size_t smallest_read_bytes = size_t{1} << 16;  // The largest page.
constexpr size_t largest_read_bytes = size_t{1} << 18;

struct ImageFile {
  sqlite3_file base;
  DatabaseImage* image;
};

DatabaseImage& image_of(sqlite3_file* file) { return *reinterpret_cast<ImageFile*>(file)->image; }

// SQLite opens the main file within sqlite3_open_v2, and has no parameter to carry this.
thread_local DatabaseImage* image_being_opened = nullptr;

constexpr sqlite3_io_methods image_methods{
    .iVersion = 1,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead =
        [](sqlite3_file* file, void* target, int size, sqlite3_int64 offset) {
          return image_of(file).read({static_cast<char*>(target), static_cast<size_t>(size)},
                                     static_cast<uint64_t>(offset));
        },
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize =
        [](sqlite3_file* file, sqlite3_int64* size) {
          *size = static_cast<sqlite3_int64>(image_of(file).size());
          return SQLITE_OK;
        },
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int* reserved) { return *reserved = 0; },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 4096; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; },
};

const char* image_vfs_name() {
  // The first connection configures the library, which finding a VFS would start unconfigured.
  static const SqlConnection first(":memory:", SQLITE_OPEN_READWRITE);
  static sqlite3_vfs* const system = sqlite3_vfs_find(nullptr);
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs own = *system;
    own.zName = "rankfold-image";
    own.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* full_name) {
      sqlite3_snprintf(size, full_name, "%s", name);
      return SQLITE_OK;
    };
    own.xOpen = [](sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* opened_flags) {
      const bool is_sorter_scratch = (flags & SQLITE_OPEN_MAIN_DB) == 0;
      if (is_sorter_scratch) return system->xOpen(system, name, file, flags, opened_flags);
      *reinterpret_cast<ImageFile*>(file) = {{&image_methods}, image_being_opened};
      if (opened_flags != nullptr) *opened_flags = SQLITE_OPEN_READONLY;
      return SQLITE_OK;
    };
    return own;
  }();
  [[maybe_unused]] static const int once = sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
}

}  // namespace

DatabaseImage::DatabaseImage(FileReader file)
    : file_(std::move(file)), size_bytes_(file_.size()), window_(new char[largest_read_bytes]) {
  std::array<char, 18> header{};
  if (read(header, 0) != SQLITE_OK) rethrow_failure();
  if (!std::string_view(header.data(), header.size()).starts_with("SQLite format 3"))
    throw InputError("it is not a SQLite database");
  // Two big-endian bytes, where 1 stands for 65536.
  const unsigned page_bytes = static_cast<uint8_t>(header[16]) << 8U | static_cast<uint8_t>(header[17])
                                                                           << 16U;
  if (page_bytes == 0 || size_bytes_ < page_bytes) throw InputError("the database is cut short or damaged");
  size_bytes_ -= size_bytes_ % page_bytes;
}

SqlConnection DatabaseImage::connect() {
  const char* vfs = image_vfs_name();
  image_being_opened = this;
  return {"image", SQLITE_OPEN_READONLY, vfs};
}

int DatabaseImage::read(std::span<char> target, uint64_t offset) noexcept {
  try {
    if (offset < window_start_ || offset + target.size() > window_end_) {
      const bool is_sequential = offset >= window_end_ && offset - window_end_ <= smallest_read_bytes;
      if (offset < window_start_ && file_.read_at(offset, target) == target.size()) {
        // A look back, as to an interior page, should not cost the window; a second one moves it.
        if (std::exchange(read_ahead_bytes_, 0) != 0) return SQLITE_OK;
      }
      read_ahead_bytes_ = is_sequential && window_end_ > 0 ? largest_read_bytes : smallest_read_bytes;
      window_start_ = window_end_ = offset;
      window_end_ += file_.read_at(offset, {window_.get(), read_ahead_bytes_});
    }
  } catch (...) {
    failure_ = std::current_exception();
    return SQLITE_IOERR_READ;
  }
  const size_t count = std::min<uint64_t>(target.size(), window_end_ - offset);
  std::memcpy(target.data(), window_.get() + (offset - window_start_), count);
  std::fill(target.begin() + static_cast<ptrdiff_t>(count), target.end(), '\0');
  return count == target.size() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

void DatabaseImage::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace rankfold
