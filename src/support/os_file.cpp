#include "support/os_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

namespace rankfold {

void throw_errno(std::string_view action, std::string_view path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), fmt::format("cannot {} {}", action, path));
}

OsFile::OsFile(std::string path, int open_flags)
    : descriptor_(::open(path.c_str(), open_flags | O_CLOEXEC, 0666)), path_(std::move(path)) {
  if (descriptor_ < 0) throw_errno("open", path_);
}

OsFile& OsFile::operator=(OsFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

OsFile::~OsFile() {
  if (is_open()) ::close(descriptor_);
}

OsFile OsFile::scratch() {
  OsFile file;
  file.path_ = fmt::format("scratch space in {} (set TMPDIR to move it)", scratch_folder());
  std::string name = scratch_folder() + "/rankfold-XXXXXX";
  file.descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (!file.is_open()) throw_errno("create", file.path_);
  ::unlink(name.c_str());
  return file;
}

uint64_t OsFile::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw_errno("inspect", path_);
  return static_cast<uint64_t>(status.st_size);
}

size_t OsFile::read_at(uint64_t offset, std::span<char> target) const {
  size_t done = 0;
  while (done < target.size()) {
    const ssize_t count =
        ::pread(descriptor_, target.data() + done, target.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("read", path_);
    if (count > 0) done += static_cast<size_t>(count);
  }
  return done;
}

void OsFile::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno("write", path_);
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
}

void OsFile::sync() const {
  if (::fsync(descriptor_) != 0) throw_errno("write", path_);
}

void OsFile::free_blocks_past_end() const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size())) != 0) throw_errno("write", path_);
}

std::string scratch_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool is_database_file(const std::string& path) {
  constexpr std::string_view signature = "SQLite format 3";
  std::string start(signature.size(), '\0');
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) &&
         std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) && start == signature;
}

void replace_file(const std::string& path, std::string_view bytes) {
  replace_file_by(path, [&](const std::string& temporary) { write_file(temporary, bytes); });
}

void replace_file_by(const std::string& path, FunctionRef<void(const std::string&)> write) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw std::runtime_error(fmt::format("cannot replace {}: it is not a regular file", path));
  }
  // A slip of the hand must not turn a result or a history into a report.
  if (is_database_file(path))
    throw std::runtime_error(fmt::format("cannot replace {}: it is a database", path));
  const std::string temporary = fmt::format("{}.{}.part", path, ::getpid());
  try {
    write(temporary);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) throw_errno("write", path);
  } catch (const std::system_error& error) {
    ::unlink(temporary.c_str());
    throw std::system_error(error.code(), "cannot write " + path);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  OsFile(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, bytes);
}

}  // namespace rankfold
