#pragma once

#include <cstddef>
#include <vector>

namespace rankfold {

/// The indexes of the runs from which the step time stays at another level, in order. docs/gates.md has the
/// method.
std::vector<size_t> find_lasting_changes(const std::vector<double>& steps_us);

}  // namespace rankfold
