#pragma once

#include <cstdint>
#include <optional>
#include <set>

namespace rankfold::site {

struct MemoryUse {
  int64_t resident_bytes = 0;
  int64_t virtual_bytes = 0;
};

/// The sum over a process and its descendants. Nothing once the process has ended. `strangers` carries
/// the host's other processes from call to call, so that each rank's probe does not read all the others'.
std::optional<MemoryUse> memory_of_tree(int process, std::set<int64_t>& strangers);

}  // namespace rankfold::site
