#pragma once

#include <cstdint>
#include <optional>

namespace rankfold::site {

struct MemoryUse {
  int64_t resident_bytes = 0;
  int64_t virtual_bytes = 0;
};

/// The sum over a process and its descendants. Nothing once the process has ended.
std::optional<MemoryUse> memory_of_tree(int process);

}  // namespace rankfold::site
