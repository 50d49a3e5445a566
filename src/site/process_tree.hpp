#pragma once

#include <cstdint>
#include <optional>
#include <set>

namespace rankfold::site {

struct MemoryUse {
  int64_t resident_bytes = 0;
  int64_t virtual_bytes = 0;
};

/// A process and its descendants.
class ProcessTree {
 public:
  explicit ProcessTree(int root) : root_(root) {}

  /// The sum over all of them. Nothing once the root has ended.
  std::optional<MemoryUse> memory();

 private:
  int root_;
  std::set<int64_t> strangers_;  // Read only once, or each rank's probe would read all the others' each time.
};

}  // namespace rankfold::site
