#pragma once

#include "parallel/communicator.hpp"
#include "readers/format.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// What reads each rank of a profile to compare with. Empty for an empty path. Collective; throws
/// SharedFailure if it holds no profile.
std::map<Rank, DeferredRead> open_baseline(const std::string& path, Communicator& processes,
                                           const Workers& workers);

}  // namespace rankfold
