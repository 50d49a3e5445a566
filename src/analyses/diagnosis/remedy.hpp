#pragma once

#include "analyses/matching/calls.hpp"

namespace rankfold::diagnosis {

/// A change to the job, to be tried in a replay.
struct Remedy {
  /// Time added to one rank's step; it is negative where work is taken away.
  struct Work {
    Rank rank;
    StepId step;
    double spread_us;    // Over all its gaps, in proportion.
    double in_stall_us;  // To its longest gap.
  };
  struct Link {
    Rank rank;
    uint32_t group_hash;
    double time_factor;
  };

  std::vector<Work> work;
  std::vector<Link> links;
  bool frees_transfers = false;
  bool drops_unseen_time = false;

  void add(const Remedy& other) {
    work.insert(work.end(), other.work.begin(), other.work.end());
    links.insert(links.end(), other.links.begin(), other.links.end());
  }

  static auto fields(auto& self) {
    return std::tie(self.work, self.links, self.frees_transfers, self.drops_unseen_time);
  }
};

}  // namespace rankfold::diagnosis
