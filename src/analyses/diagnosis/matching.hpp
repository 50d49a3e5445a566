#pragma once

#include "analyses/diagnosis/calls.hpp"
#include "analyses/diagnosis/clocks.hpp"
#include "model/job.hpp"

namespace rankfold::diagnosis {

struct MemberCalls {
  Rank rank;
  std::vector<Call> calls;
};

struct MatchedGroup {
  std::vector<ChannelCalls> calls;
  std::vector<ClockEdge> clock_edges;
};

/// Finds the meetings in one group, and splits each call into waiting and transfer.
/// `members` are by rank; `number` tells this group from every other.
MatchedGroup match_group(std::string_view name, uint32_t number, std::vector<MemberCalls> members,
                         const Job& job);

}  // namespace rankfold::diagnosis
