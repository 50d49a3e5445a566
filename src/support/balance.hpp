#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <queue>
#include <vector>

#include "support/sorting.hpp"

namespace rankfold {

/// Deals items to bins, largest first and each to the lightest bin. `start_loads` has one entry
/// a bin. Returns each bin's item indexes, largest first.
inline std::vector<std::vector<size_t>> balance(const std::vector<uint64_t>& weights,
                                                const std::vector<uint64_t>& start_loads) {
  std::vector<size_t> items(weights.size());
  std::iota(items.begin(), items.end(), size_t{0});
  sort_items(items, [&](size_t a, size_t b) { return weights[a] > weights[b]; });

  using LoadedBin = std::pair<uint64_t, size_t>;
  std::priority_queue<LoadedBin, std::vector<LoadedBin>, std::greater<>> lightest;
  for (size_t bin = 0; bin < start_loads.size(); ++bin) lightest.emplace(start_loads[bin], bin);

  std::vector<std::vector<size_t>> bins(start_loads.size());
  for (const size_t item : items) {
    const auto [load, bin] = lightest.top();
    lightest.pop();
    bins[bin].push_back(item);
    lightest.emplace(load + weights[item] + 1, bin);
  }
  return bins;
}

}  // namespace rankfold
