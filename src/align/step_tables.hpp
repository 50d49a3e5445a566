#pragma once

#include "align/common_steps.hpp"
#include "align/job_boundaries.hpp"
#include "analysis/analysis.hpp"

/// What the result says of the job's steps.
namespace rankfold {

void report_flaws(StepId id, const JobBoundaries::Step& step, const RunContext& run);
/// Where they came from, and how much of the run they cover.
void record_steps(const JobBoundaries& job, const OwnSteps& leader, double covered_share, bool is_whole,
                  const RunContext& run);
void write_steps(const JobSteps& steps, const JobBoundaries& job, const RunContext& run, TableStore& tables);

}  // namespace rankfold
