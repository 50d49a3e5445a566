#pragma once

#include "parallel/communicator.hpp"
#include "readers/format.hpp"

namespace rankfold {

/// Collective. True if processes on several hosts all find the output's `folder` on a parallel file system,
/// and the `sources`, which some of them hold, are so large that one host's writing would hold the rest up.
bool parallel_writing_pays(const std::vector<Source>& sources, const std::string& folder,
                           Communicator& processes);

}  // namespace rankfold
