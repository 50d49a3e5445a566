#pragma once

#include <deque>
#include <set>
#include <vector>

#include "support/wire.hpp"

namespace rankfold {

/// Deals out the rest of each process's share as it asks for more: its own from the front, and once that is
/// gone, the largest other share from the back. So a slow host holds up nobody. Not thread-safe.
class Dealer {
 public:
  struct Lot {
    uint64_t weight_bytes = 0;
    Bytes description;  // All that another process needs to do the work.

    static auto fields(auto& self) { return std::tie(self.weight_bytes, self.description); }
  };

  struct Hand {
    uint64_t own_count = 0;  // The next lots of the asker's share.
    std::vector<Lot> taken_over;
    bool is_last = false;

    static auto fields(auto& self) { return std::tie(self.own_count, self.taken_over, self.is_last); }
  };

  explicit Dealer(std::vector<std::vector<Lot>> shares);

  /// A quarter of what is left of a share, but no less than `least_bytes`. Hands thus shrink towards the end.
  Hand deal(int process, uint64_t least_bytes);

 private:
  struct Share {
    std::deque<Lot> lots;
    uint64_t weight_bytes = 0;
  };

  std::vector<Share> shares_;
  std::set<std::pair<uint64_t, size_t>> by_weight_;  // Of the shares that have lots.
};

}  // namespace rankfold
