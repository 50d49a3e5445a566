#pragma once

#include "analyses/analysis.hpp"
#include "analyses/diagnosis/timeline.hpp"

namespace rankfold::diagnosis {

/// One rank in one step, as the root sees it.
struct Sample {
  Rank rank;
  StepId step;
  StepTimes times;
  const StepCalls* calls = nullptr;
};

/// The step times of the job, arranged for comparing each rank with its peers: the ranks of its
/// pipeline stage, which run the same program.
struct Workload {
  /// `calls` must outlive this.
  Workload(const Job& job, const Facts& facts, const std::vector<StepCalls>& calls);

  std::vector<Sample> samples;  // By step and rank. Computing and free time are known.
  std::vector<RankSet> stages;
  std::map<Rank, size_t> stage_of;
  std::map<std::pair<size_t, StepId>, std::vector<size_t>> peers;  // Sample indexes, by stage and step.
  std::map<Rank, std::vector<size_t>> by_rank;
  std::map<StepId, double> step_us;  // That of the slowest rank.

  [[nodiscard]] double mean_step_us() const;
};

}  // namespace rankfold::diagnosis
