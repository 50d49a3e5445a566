#pragma once

#include "study/gates/repeats.hpp"

namespace rankfold {

/// Sentences on why a scale is less efficient than the smallest: the finding or bottleneck whose share of the
/// step has risen most, and the causes and the operation that take longest beyond the ideal, in which a step
/// is `ideal_gain` times shorter.
std::string explain_loss(const Repeats& reference, const Repeats& point, double ideal_gain);

}  // namespace rankfold
