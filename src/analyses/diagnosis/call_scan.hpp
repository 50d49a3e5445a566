#pragma once

#include "analyses/analysis.hpp"
#include "analyses/matching/call_list.hpp"

namespace rankfold::diagnosis {

/// One rank's transfers of one sort in one group.
struct Traffic {
  Rank rank = 0;
  uint32_t group_hash = 0;
  std::string transport;
  uint64_t likeness = 0;  // Equal for the same kind, group size and size within a factor of two.
  double size_mb = 0;
  double time_ms = 0;

  static auto fields(auto& self) {
    return std::tie(self.rank, self.group_hash, self.transport, self.likeness, self.size_mb, self.time_ms);
  }
};

/// Adds a rank's calls to `by_group`, under each group's name, and its transfers to `traffic`.
std::unique_ptr<RankScan> scan_calls(const RankContext& rank, const Job& job, Shuffle& by_group,
                                     Collector<Traffic>& traffic);

}  // namespace rankfold::diagnosis
