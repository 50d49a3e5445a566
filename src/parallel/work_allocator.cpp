#include "parallel/work_allocator.hpp"

#include <algorithm>

namespace rankfold {

WorkAllocator::WorkAllocator(std::vector<std::vector<Item>> shares) : shares_(shares.size()) {
  for (size_t process = 0; process < shares.size(); ++process) {
    Share& share = shares_[process];
    for (Item& item : shares[process]) {
      share.weight_bytes += item.weight_bytes;
      share.items.push_back(std::move(item));
    }
    if (!share.items.empty()) by_weight_.emplace(share.weight_bytes, process);
  }
}

WorkAllocator::Assignment WorkAllocator::assign(int process, uint64_t least_bytes) {
  if (by_weight_.empty()) return {.is_last = true};
  const bool has_own = !shares_.at(process).items.empty();
  const size_t owner = has_own ? static_cast<size_t>(process) : by_weight_.rbegin()->second;
  Share& share = shares_[owner];
  by_weight_.erase({share.weight_bytes, owner});

  Assignment assignment;
  const uint64_t wanted_bytes = std::max({share.weight_bytes / 4, least_bytes, uint64_t{1}});
  for (uint64_t assigned_bytes = 0; assigned_bytes < wanted_bytes && !share.items.empty();) {
    Item& item = has_own ? share.items.front() : share.items.back();
    assigned_bytes += item.weight_bytes;
    share.weight_bytes -= item.weight_bytes;
    if (has_own) {
      ++assignment.own_count;
      share.items.pop_front();
    } else {
      assignment.taken_over.push_back(std::move(item));
      share.items.pop_back();
    }
  }
  if (!share.items.empty()) by_weight_.emplace(share.weight_bytes, owner);
  assignment.is_last = by_weight_.empty();
  return assignment;
}

}  // namespace rankfold
