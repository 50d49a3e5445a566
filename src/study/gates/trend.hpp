#pragma once

#include "study/gates/gate_output.hpp"
#include "study/gates/stored_history.hpp"

namespace rankfold {

/// Finds the runs at which the step time changed for good, and says what changed there. Runs of different
/// sizes, or measured in different ways, are followed apart.
GateOutput describe_trend(const StoredHistory& history, const std::vector<std::string>& labels);

/// The history's latest runs of the size of `known`, back to its last lasting change, and without the
/// captures of `known`. They are all measured in one way. A note says which they are. Throws NotComparable if
/// there are too few.
std::vector<RunSample> base_from_history(const StoredHistory& history, const std::vector<std::string>& labels,
                                         const Runs& known, const GateOptions& options, Gate& gate);

}  // namespace rankfold
