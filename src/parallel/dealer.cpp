#include "parallel/dealer.hpp"

#include <algorithm>

namespace rankfold {

Dealer::Dealer(std::vector<std::vector<Lot>> shares) : shares_(shares.size()) {
  for (size_t process = 0; process < shares.size(); ++process) {
    Share& share = shares_[process];
    for (Lot& lot : shares[process]) {
      share.weight_bytes += lot.weight_bytes;
      share.lots.push_back(std::move(lot));
    }
    if (!share.lots.empty()) by_weight_.emplace(share.weight_bytes, process);
  }
}

Dealer::Hand Dealer::deal(int process, uint64_t least_bytes) {
  if (by_weight_.empty()) return {.is_last = true};
  const bool has_own = !shares_.at(process).lots.empty();
  const size_t owner = has_own ? static_cast<size_t>(process) : by_weight_.rbegin()->second;
  Share& share = shares_[owner];
  by_weight_.erase({share.weight_bytes, owner});

  Hand hand;
  const uint64_t wanted_bytes = std::max({share.weight_bytes / 4, least_bytes, uint64_t{1}});
  for (uint64_t dealt_bytes = 0; dealt_bytes < wanted_bytes && !share.lots.empty();) {
    Lot& lot = has_own ? share.lots.front() : share.lots.back();
    dealt_bytes += lot.weight_bytes;
    share.weight_bytes -= lot.weight_bytes;
    if (has_own) {
      ++hand.own_count;
      share.lots.pop_front();
    } else {
      hand.taken_over.push_back(std::move(lot));
      share.lots.pop_back();
    }
  }
  if (!share.lots.empty()) by_weight_.emplace(share.weight_bytes, owner);
  hand.is_last = by_weight_.empty();
  return hand;
}

}  // namespace rankfold
