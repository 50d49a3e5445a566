#pragma once

#include <array>
#include <map>

#include "model/rank_set.hpp"
#include "study/stored_result.hpp"

namespace rankfold {

enum Part : uint8_t { compute_part, transfer_part, waiting_part, idle_part };
constexpr std::array<std::string_view, 4> part_names{"compute", "transfer", "waiting", "idle"};
using PartTimes = std::array<double, part_names.size()>;

/// What the gates need of one result.
struct RunSample {
  struct RankStep {
    Rank rank = 0;
    PartTimes parts_us{};  // Waiting that was not traced counts as transfer.
  };
  struct Step {
    std::vector<RankStep> ranks;
    double transfer_efficiency = unknown;
  };
  /// Microseconds a step, by name.
  using Costs = std::map<std::string, double>;

  std::string path;
  std::string run_id;
  std::string input_id;  // The same for two merges of one capture.
  std::map<std::string, std::string> labels;
  OwnedText profiler;
  int32_t world_size = 0;
  RankSet expected_ranks;
  std::vector<std::string> gaps;  // Why it is incomplete.
  StepMeasure step_measure = StepMeasure::wall_time;
  bool has_step_markers = true;
  bool has_waits = false;
  double calls_per_rank = unknown;
  std::vector<Step> steps;
  std::map<std::string, Costs> costs;  // Of each group, operation, finding and operator, where recorded.
  std::map<std::string, std::string> evidence;  // Of each finding.
};

RunSample sample_of(const StoredResult& result);

}  // namespace rankfold
