#pragma once

#include "analyses/diagnosis/remedy.hpp"
#include "analyses/diagnosis/timeline.hpp"
#include "parallel/communicator.hpp"

namespace rankfold::diagnosis {

/// When the last rank ends each step, from the job's start.
using StepEnds = std::map<StepId, double>;

/// Plays the job again, once for each of the root's remedies: every rank keeps its gaps and its
/// transfers, and waits anew for whoever is now the last. Collective; the root gets the results.
std::vector<StepEnds> replay(const Timelines& timelines, const std::vector<Remedy>& remedies,
                             Communicator& processes);

}  // namespace rankfold::diagnosis
