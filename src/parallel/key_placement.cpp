#include "parallel/key_placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "support/balance.hpp"
#include "support/disjoint_sets.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

constexpr size_t round_bytes = size_t{16} << 20;

using KeyPositions = std::map<std::string_view, uint64_t>;

/// Returns for each key the one that stands for its cluster, which takes the weight of all.
std::vector<int32_t> join_tied_keys(std::vector<KeyTie> ties, const KeyPositions& positions,
                                    std::vector<uint64_t>& weights) {
  sort_items(ties, std::greater<>());
  DisjointSets sets(weights.size());
  for (const auto& [strength, keys] : ties) {
    std::set<int32_t> parts;
    for (const std::string& key : keys) parts.insert(sets.find(static_cast<int32_t>(positions.at(key))));
    uint64_t joined_bytes = 0;
    for (const int32_t part : parts) joined_bytes += weights[part];
    if (parts.empty() || joined_bytes > most_cluster_bytes) continue;
    for (const int32_t part : parts) {
      sets.join(part, *parts.begin());
      weights[part] = 0;
    }
    weights[sets.find(*parts.begin())] = joined_bytes;
  }
  std::vector<int32_t> clusters(weights.size());
  for (int32_t position = 0; position < std::ssize(clusters); ++position)
    clusters[position] = sets.find(position);
  return clusters;
}

}  // namespace

std::vector<KeyRoute> place_keys(std::vector<KeyOffer> offers) {
  KeyPositions positions;
  std::vector<KeyTie> ties;
  for (KeyOffer& offer : offers) {
    for (const auto& [key, size_bytes] : offer.sizes_bytes) positions[key] += size_bytes;
    std::move(offer.ties.begin(), offer.ties.end(), std::back_inserter(ties));
  }
  std::vector<uint64_t> weights;
  weights.reserve(positions.size());
  for (auto& [key, total] : positions) weights.push_back(std::exchange(total, weights.size()));
  const std::vector<int32_t> clusters = join_tied_keys(std::move(ties), positions, weights);
  std::vector<int32_t> owners(weights.size());
  // From the last, since the first bin has the largest key, such as the world group, and the root has enough
  // to hold.
  auto process = static_cast<int32_t>(offers.size()) - 1;
  uint64_t busiest_bytes = 0;
  for (const auto& bin : balance(weights, std::vector<uint64_t>(offers.size()))) {
    uint64_t owned_bytes = 0;
    for (const size_t position : bin) {
      owners[position] = process;
      owned_bytes += weights[position];
    }
    busiest_bytes = std::max(busiest_bytes, owned_bytes);
    --process;
  }
  std::vector<KeyRoute> routes;
  for (const KeyOffer& offer : offers) {
    std::vector<KeyPlace>& own = routes.emplace_back().places;
    uint64_t offered_bytes = 0;
    for (const auto& [key, size_bytes] : offer.sizes_bytes) {
      const uint64_t position = positions.at(key);
      own.push_back({owners[clusters[position]], static_cast<int32_t>(position), clusters[position]});
      offered_bytes += size_bytes;
    }
    busiest_bytes = std::max(busiest_bytes, offered_bytes);
  }
  for (KeyRoute& route : routes) route.round_count = busiest_bytes / round_bytes + 1;
  return routes;
}

}  // namespace rankfold
