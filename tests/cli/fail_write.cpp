// Preloaded by test_faults.py. The call that changes the disk for the FAIL_AT-th time raises the
// signal FAIL_SIGNAL or, without one, fails as on a full disk. It also creates the file FAIL_MARK.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

long number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

bool must_fail() {
  static std::atomic<long> count = 0;
  if (++count != number_in("FAIL_AT")) return false;
  if (const char* mark = std::getenv("FAIL_MARK")) ::close(::creat(mark, 0600));
  const auto signal = static_cast<int>(number_in("FAIL_SIGNAL"));
  if (signal != 0) std::raise(signal);
  errno = ENOSPC;
  return signal == 0;
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  return must_fail() ? -1 : original<decltype(pwrite)>("pwrite")(file, bytes, size, offset);
}

int fsync(int file) { return must_fail() ? -1 : original<decltype(fsync)>("fsync")(file); }

int rename(const char* from, const char* to) noexcept {
  return must_fail() ? -1 : original<decltype(rename)>("rename")(from, to);
}

int mkdir(const char* path, mode_t mode) noexcept {
  const bool is_ours = std::strstr(path, "cluster_analysis_output") != nullptr;
  return is_ours && must_fail() ? -1 : original<decltype(mkdir)>("mkdir")(path, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
