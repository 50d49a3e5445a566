#pragma once

#include "align/common_steps.hpp"
#include "align/job_boundaries.hpp"
#include "support/function_ref.hpp"

/// Where each rank's time went in each step.
namespace rankfold {

using RankIntervals = std::map<Rank, std::vector<Interval>>;
/// Collective. Says where the time in each of the root's intervals went.
using TimelineCutter = FunctionRef<std::map<Rank, std::vector<StepParts>>(RankIntervals)>;

/// By step and rank, between each rank's own boundaries.
std::vector<JobSteps::Row> make_step_rows(const LaunchedSteps& launched_steps,
                                          const std::vector<OwnSteps>& own_steps);

/// Collective. Completes the rows with the parts between the job's boundaries, which add up to its steps.
void cut_step_rows(JobSteps& steps, const JobBoundaries& job, const std::vector<OwnSteps>& own_steps,
                   TimelineCutter cut);

}  // namespace rankfold
