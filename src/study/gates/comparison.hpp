#pragma once

#include "study/gates/changes.hpp"

namespace rankfold {

/// It points into the runs that it was made from.
struct Comparison : Changes {
  Gate gate;
  double tolerance_percent = 0;
  Repeats base_runs;
  Repeats new_runs;
  ConfidenceInterval ratio;  // New step time over base.
};

/// If some of the base is from a history, its many runs give the noise of both sides. Throws NotComparable.
Comparison compare_runs(const Runs& base_runs, const Runs& new_runs, const GateOptions& options);

}  // namespace rankfold
