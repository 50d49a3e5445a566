#pragma once

#include "align/busy_record.hpp"
#include "align/common_steps.hpp"
#include "analysis/analysis.hpp"
#include "parallel/shuffle.hpp"

namespace rankfold {

/// What the job's steps are made of, from this process's ranks.
struct ScannedSteps {
  Shuffle calls_by_group;  // A sample, for the clocks.
  Spool spool{size_t{16} << 20};
  Collector<OwnSteps> own_steps;
  Collector<std::pair<Rank, BusyRecord>> records;
};

std::unique_ptr<RankScan> scan_bounds(const RankContext& rank, ScannedSteps& all);

}  // namespace rankfold
