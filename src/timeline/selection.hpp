#pragma once

#include <set>

#include "model/rank_set.hpp"
#include "model/steps.hpp"
#include "study/stored_result.hpp"

namespace rankfold::timeline {

/// As the user gave it.
struct Choice {
  std::string ranks;
  std::string steps;
  std::optional<int64_t> finding;
};

struct Selection {
  std::vector<Rank> ranks;
  std::set<StepId> steps;  // Empty: all.

  [[nodiscard]] bool has(StepId step) const { return steps.empty() || steps.contains(step); }
};

/// With no choice, the ranks and the step that show the first finding, or else the first bottleneck.
/// Throws UsageError for what the result does not have.
Selection select(const StoredResult& result, const Choice& choice);

}  // namespace rankfold::timeline
