#pragma once

#include <span>

#include "align/calls.hpp"

namespace rankfold {

/// MPI's calls spin, so one rank's calls of one kind and size take like times once all have come. This marks
/// how far each is beyond that. `matched` is what has become of `calls`.
void mark_held_up(std::span<const Call> calls, std::span<MatchedCall> matched);

}  // namespace rankfold
