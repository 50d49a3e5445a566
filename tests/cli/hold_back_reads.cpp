// Preloaded, it leaves a mark in the folder $READ_MARKS for each analysis.db that a process opens, and lets
// none but process 0 open one until there are $HEAD_START marks.
#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

extern "C" int open(const char* path, int flags, mode_t mode) {
  namespace fs = std::filesystem;
  const char* process = std::getenv("OMPI_COMM_WORLD_RANK");
  if (process == nullptr) process = std::getenv("PMI_RANK");
  const char* marks = std::getenv("READ_MARKS");
  const char* head_start = std::getenv("HEAD_START");
  if (process != nullptr && marks != nullptr && head_start != nullptr &&
      std::strstr(path, "/analysis.db") != nullptr) {
    while (*process != '0' && std::distance(fs::directory_iterator(marks), {}) < std::stol(head_start))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    fs::create_directory(fs::path(marks) /
                         fs::path(path).parent_path().parent_path().filename().concat(".").concat(process));
  }
  return reinterpret_cast<int (*)(const char*, int, mode_t)>(::dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
