#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace rankfold {

/// Union-find over 0..count-1. A set is named by its smallest member.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int32_t find(int32_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  /// Returns false if they were joined already.
  bool join(int32_t left, int32_t right) {
    left = find(left);
    right = find(right);
    parents_[std::max(left, right)] = std::min(left, right);
    return left != right;
  }

 private:
  std::vector<int32_t> parents_;
};

}  // namespace rankfold
