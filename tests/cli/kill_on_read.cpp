// Preloaded, it kills its process when that first opens an analysis.db: in the middle of a merge. With
// $ON_READ, it runs that command instead.
#include <dlfcn.h>
#include <sys/types.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

extern "C" int open(const char* path, int flags, mode_t mode) {
  if (std::strstr(path, "/analysis.db") != nullptr) {
    const char* command = std::getenv("ON_READ");
    if (command == nullptr || std::system(command) != 0) std::raise(SIGKILL);
  }
  return reinterpret_cast<int (*)(const char*, int, mode_t)>(::dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
