#pragma once

#include "study/gates/repeats.hpp"

namespace rankfold {

/// It points into the runs that it was made from.
struct Comparison {
  struct Change {
    std::string kind;
    std::string name;
    double base_us = 0;
    double new_us = 0;
    std::string evidence;  // Of a finding that the new runs have.
  };

  Gate gate;
  double tolerance_percent = 0;
  Repeats base_runs;
  Repeats new_runs;
  ConfidenceInterval ratio;  // New step time over base.
  std::vector<Change> parts;
  std::string main_part;  // The one that the change goes back to.
  std::vector<Change> movers;
};

/// Throws NotComparable.
Comparison compare_runs(const Runs& base_runs, const Runs& new_runs, const GateOptions& options);

}  // namespace rankfold
