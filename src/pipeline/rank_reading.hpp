#pragma once

#include "analyses/analysis.hpp"
#include "readers/format.hpp"

namespace rankfold {

using Analyses = std::vector<std::unique_ptr<Analysis>>;

/// Reads one capture once, for every analysis that subscribes to its streams. With `only_step`, rows
/// of other steps are withheld. Returns whether the capture gave any row.
bool read_rank(Capture& capture, Rank rank, const Analyses& analyses, std::optional<int64_t> only_step,
               TableStore& tables, Issues& issues);

}  // namespace rankfold
