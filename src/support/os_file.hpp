#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/function_ref.hpp"

namespace rankfold {

/// Throws std::system_error for errno, reading "cannot <action> <path>: <cause>".
[[noreturn]] void throw_errno(std::string_view action, std::string_view path);

/// An open file descriptor. Reads and writes are positional, so threads may share one.
class OsFile {
 public:
  OsFile() = default;
  OsFile(std::string path, int open_flags);
  OsFile(OsFile&& other) noexcept { *this = std::move(other); }
  OsFile& operator=(OsFile&& other) noexcept;
  ~OsFile();

  /// A file in $TMPDIR that has no name, so that even SIGKILL leaves nothing behind.
  static OsFile scratch();

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] uint64_t size() const;

  /// Fills `target`, or less of it at the end of the file; returns the bytes read.
  [[nodiscard]] size_t read_at(uint64_t offset, std::span<char> target) const;
  void write_at(uint64_t offset, std::string_view bytes) const;

  void sync() const;
  void free_blocks_past_end() const;

 private:
  int descriptor_ = -1;
  std::string path_;
};

std::string scratch_folder();
std::string host_name();
void write_file(const std::string& path, std::string_view bytes);
bool is_database_file(const std::string& path);
/// By rename, so that a reader sees the old file or the whole new one. It refuses to replace a database.
void replace_file(const std::string& path, std::string_view bytes);
/// The same, for what `write` puts at the path that it is given.
void replace_file_by(const std::string& path, FunctionRef<void(const std::string& temporary_path)> write);

}  // namespace rankfold
