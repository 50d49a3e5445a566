#pragma once

#include "graph/edited_times.hpp"

namespace rankfold::graph {

inline void keep_latest(Times& times_us, const Times& others_us) {
  for (size_t lane = 0; lane < lane_count; ++lane) times_us[lane] = std::max(times_us[lane], others_us[lane]);
}

/// Arrivals, sent to the rank that hosts the meeting; or that rank's word that all have come.
struct ReplayMessage {
  /// As the released node: all those that the cluster's deputy has reported.
  static constexpr uint32_t deputys_nodes = UINT32_MAX;

  Rank to;
  Rank from;      // The last to come,
  uint32_t node;  // and its node.
  uint32_t meeting;
  uint64_t channel;
  uint32_t released_node;  // An arrival names the one that its release is for.
  uint32_t arrival_count : 30;
  bool is_release : 1;
  bool wants_release : 1;
  Times time_us;
  Factors link_factors;

  /// In any order, with the same result.
  void join(const ReplayMessage& arrival) {
    if (std::pair(arrival.time_us[0], from) > std::pair(time_us[0], arrival.from))
      std::tie(from, node) = std::tie(arrival.from, arrival.node);
    keep_latest(time_us, arrival.time_us);
    for (size_t lane = 0; lane < lane_count; ++lane)
      link_factors[lane] = agreed_factor(link_factors[lane], arrival.link_factors[lane]);
  }
};

using Waiter = std::pair<Rank, uint32_t>;  // With its node.

}  // namespace rankfold::graph
