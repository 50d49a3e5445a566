#pragma once

#include <cmath>
#include <optional>
#include <tuple>
#include <vector>

#include "model/budget.hpp"
#include "model/message.hpp"
#include "model/rank_set.hpp"

namespace rankfold::graph {

/// A change to the job, to be tried in a replay.
struct Edit {
  /// Time added to one rank's work of one cause in one step, in proportion. It is negative where work is
  /// saved.
  struct Change {
    Rank rank;
    StepId step;
    Cause cause;
    float time_us;
    float at_once_us;  // In a mixed chain, this part of it goes to the longest gap.

    Change() = default;
    Change(Rank own_rank, StepId own_step, Cause own_cause, double added_us, double added_at_once_us = 0)
        : rank(own_rank),
          step(own_step),
          cause(own_cause),
          time_us(static_cast<float>(added_us)),
          at_once_us(static_cast<float>(added_at_once_us)) {}
    bool operator==(const Change&) const = default;
  };
  /// A share that is added to all of one rank's computing in one slice.
  struct Pace {
    Rank rank;
    uint32_t slice;
    float share;
    bool operator==(const Pace&) const = default;
  };
  /// All of one rank's work of one cause, or all its transfers. The added time is shared in proportion.
  struct Scale {
    Rank rank;
    Cause cause;
    float factor = 1;
    float added_us = 0;
    bool operator==(const Scale&) const = default;
  };
  /// All of one rank's work that has a name.
  struct Named {
    Rank rank;
    uint32_t key;
    float factor;
    bool operator==(const Named&) const = default;
  };
  struct Link {
    Rank rank;
    uint32_t group_hash;
    double time_factor;
    Rank peer = -1;  // If not all of the group's channels are meant, only those with this rank.
    bool operator==(const Link&) const = default;
  };
  /// What holds for all ranks.
  struct Rules {
    ByCause<bool> removes;
    float transfer_factor = 1;
    float longest_transfer_us = HUGE_VALF;  // Longer ones take no time.
    bool drops_unseen_time = false;         // Of calls that may hide a wait.
    bool drops_unexplained_time = false;
    bool drops_meetings = false;         // No rank waits for another.
    bool evens_work = false;             // Each microbatch takes the mean time of its like.
    std::optional<CallUse> dropped_use;  // Such calls are not made.
    float closing_bucket_us = 0;         // Added to each, for the bytes that it takes over.
    bool operator==(const Rules&) const = default;
  };

  std::vector<Change> changes;
  std::vector<Pace> paces;
  std::vector<Scale> scales;
  std::vector<Named> named;
  std::vector<Link> links;
  Rules rules;

  void add(const Edit& other) {
    changes.insert(changes.end(), other.changes.begin(), other.changes.end());
    paces.insert(paces.end(), other.paces.begin(), other.paces.end());
    scales.insert(scales.end(), other.scales.begin(), other.scales.end());
    named.insert(named.end(), other.named.begin(), other.named.end());
    links.insert(links.end(), other.links.begin(), other.links.end());
    rules.evens_work = rules.evens_work || other.rules.evens_work;
  }

  static auto fields(auto& self) {
    return std::tie(self.changes, self.paces, self.scales, self.named, self.links, self.rules);
  }
};

}  // namespace rankfold::graph
