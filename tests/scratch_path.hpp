#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace rankfold {

/// A path of the test's own, which is removed afterwards.
struct ScratchPath {
  ScratchPath() = default;
  ScratchPath(const ScratchPath&) = delete;
  ~ScratchPath() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  static inline int count = 0;
  std::string path =
      testing::TempDir() + "rankfold-test-" + std::to_string(::getpid()) + "-" + std::to_string(count++);
};

}  // namespace rankfold
