// Preloaded, it kills its process when that first opens an analysis.db: in the middle of a merge.
#include <dlfcn.h>
#include <sys/types.h>

#include <csignal>
#include <cstring>

extern "C" int open(const char* path, int flags, mode_t mode) {
  if (std::strstr(path, "/analysis.db") != nullptr) std::raise(SIGKILL);
  return reinterpret_cast<int (*)(const char*, int, mode_t)>(::dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
