#pragma once

#include "analyses/analysis.hpp"

namespace rankfold {

enum class PipelineGroups : uint8_t { declared_as_such, all_point_to_point };

/// The pipeline stages that the groups reveal, by their lowest rank; none without pipeline groups.
/// A stage is what stays connected through the collective groups that do not run along a pipeline.
std::vector<RankSet> find_stages(const std::vector<UsedGroup>& groups, PipelineGroups trusted);

}  // namespace rankfold
