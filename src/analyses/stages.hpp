#pragma once

#include "analyses/analysis.hpp"

namespace rankfold {

/// The pipeline stages that the groups reveal, by their lowest rank; none without pipeline groups.
/// A stage is what stays connected through the collective groups that do not run along a pipeline.
std::vector<RankSet> find_stages(const std::vector<UsedGroup>& groups);

}  // namespace rankfold
