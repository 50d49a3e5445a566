#pragma once

#include "model/issue.hpp"
#include "model/job.hpp"

namespace rankfold {

/// One line for each cause, with its ranks as ranges, their hosts and the first case.
std::vector<std::string> aggregate_warnings(const Issues& issues, const RankSites& sites);

/// "rank(s): [3,8-9] (3 ranks)"
std::string ranks_in_warning(const RankSet& ranks);

}  // namespace rankfold
