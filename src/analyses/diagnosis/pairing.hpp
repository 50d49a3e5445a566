#pragma once

#include <span>

#include "analyses/diagnosis/calls.hpp"

namespace rankfold::diagnosis {

/// Makes one call of a send and a receive that share their interval. `calls` are by start.
void fuse_twins(std::vector<Call>& calls);

using CallPairs = std::vector<std::pair<uint32_t, uint32_t>>;

/// Pairs one rank's sends and receives with another's, step by step, and gives their indexes.
/// Ranks that talk to nobody else are paired by order. Otherwise the clocks' offset is sought at which
/// the most calls end together; if too few do, the step stays unpaired.
CallPairs pair_calls(std::span<const Call> left, std::span<const Call> right, bool are_alone);

}  // namespace rankfold::diagnosis
