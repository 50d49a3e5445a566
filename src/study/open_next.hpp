#pragma once

#include "study/summary.hpp"

namespace rankfold {

/// A rank of each of the costliest findings, or else the one that others wait for most; and an ordinary rank
/// to hold beside the first.
std::vector<Summary::Trace> traces_to_open(const StoredResult& result, const Summary& summary);

}  // namespace rankfold
