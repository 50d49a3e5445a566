#pragma once

#include "diagnosis/diagnosis.hpp"

namespace rankfold::diagnosis {

/// One step of a few ranks, which shows a finding or a bottleneck.
struct ExcerptPlan {
  std::optional<int> finding_id;
  std::optional<int> bottleneck_id;
  StepId step = unmarked_step;
  std::vector<std::pair<Rank, std::string_view>> ranks;  // With their roles.
  std::string location;
  bool shows_next_step = false;  // Where the others wait for a pause at a step's end.

  /// Unless it is there already.
  void add(Rank rank, std::string_view role);
};

/// Collective; the root gets them.
std::vector<ExcerptPlan> choose_excerpts(const Diagnosis& diagnosis, const Workload& workload,
                                         const JobDetails& details, const graph::JobGraph& graph,
                                         const RunContext& run);

}  // namespace rankfold::diagnosis
