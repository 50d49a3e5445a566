#pragma once

#include "study/gates/gate.hpp"
#include "study/gates/run_sample.hpp"

namespace rankfold {

/// One run's means over its measured steps, on the ranks that all runs share.
struct RunTimes {
  const RunSample* run = nullptr;
  std::vector<double> steps_us;
  size_t warmup_steps = 0;
  double step_us = 0;
  PartTimes parts_us{};  // Means over ranks, which add up to the step: a rank that ends early is idle.
  double longest_compute_us = 0;
  double transferless_step_us = 0;  // Unknown without a diagnosis.
};

/// Runs of one configuration.
struct Repeats {
  std::vector<RunTimes> runs;

  /// Of the runs or, if there is only one, of its steps.
  [[nodiscard]] Estimate log_step_us() const;
  [[nodiscard]] double mean_of(double RunTimes::*time_us) const;
  [[nodiscard]] PartTimes parts_us() const;
  [[nodiscard]] bool has_waits() const;
};

using Runs = std::vector<const RunSample*>;

/// The ranks on which these runs can be compared. Throws NotComparable if there are none, or if the runs
/// are incomplete or not of one job.
RankSet shared_ranks(const Runs& runs, const GateOptions& options, Gate& gate);
/// Throws NotComparable for runs that measure steps in different ways.
void require_same_profiling(const Runs& runs);
Repeats measure_repeats(const Runs& runs, const RankSet& ranks, const GateOptions& options, Gate& gate);

}  // namespace rankfold
