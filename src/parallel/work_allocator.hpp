#pragma once

#include <deque>
#include <set>
#include <vector>

#include "support/wire.hpp"

namespace rankfold {

/// Assigns the rest of each process's share as it asks for more: its own from the front, and once that is
/// gone, the largest other share from the back. So a slow host holds up nobody. Not thread-safe.
class WorkAllocator {
 public:
  struct Item {
    uint64_t weight_bytes = 0;
    Bytes description;  // All that another process needs to do the work.

    static auto fields(auto& self) { return std::tie(self.weight_bytes, self.description); }
  };

  struct Assignment {
    uint64_t own_count = 0;  // The next items of the asker's share.
    std::vector<Item> taken_over;
    bool is_last = false;

    static auto fields(auto& self) { return std::tie(self.own_count, self.taken_over, self.is_last); }
  };

  explicit WorkAllocator(std::vector<std::vector<Item>> shares);

  /// A quarter of what is left of a share, but no less than `least_bytes`. Assignments thus shrink towards
  /// the end.
  Assignment assign(int process, uint64_t least_bytes);

 private:
  struct Share {
    std::deque<Item> items;
    uint64_t weight_bytes = 0;
  };

  std::vector<Share> shares_;
  std::set<std::pair<uint64_t, size_t>> by_weight_;  // Of the shares that have items.
};

}  // namespace rankfold
