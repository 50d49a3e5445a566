#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/rank_set.hpp"
#include "study/stored_result.hpp"

namespace rankfold {

/// What a job's flight-recorder dumps say.
struct HangSummary {
  struct Hang {
    int64_t id = 0;
    std::string cause;
    RankSet culprits;
    std::vector<std::string> hosts;
    OwnedText group_name;
    std::optional<int64_t> sequence;
    OwnedText operation;
    OwnedText location;
    std::string evidence;
    std::string advice;
    OwnedText doubt;
  };

  /// Ranks that stand at the same call, each in a group of its own or all in one.
  struct State {
    bool is_culprit = false;
    RankSet ranks;
    std::string call;  // "all_reduce 21 of the data group". A culprit's cause.
    OwnedText location;
    RankSet awaited;
    std::set<size_t> awaited_states;
  };

  struct LateRank {
    Rank rank = 0;
    int64_t calls = 0;
    int64_t late_calls = 0;
    double late_us = 0;
  };

  std::vector<Hang> hangs;
  std::vector<State> states;  // The culprits', then the others by falling size.
  OwnedText no_hang;          // Why there is none.
  std::vector<LateRank> late_ranks;

  [[nodiscard]] bool has_dumps() const { return !hangs.empty() || no_hang.has_value(); }
};

HangSummary summarise_hangs(const StoredResult& result);

}  // namespace rankfold
