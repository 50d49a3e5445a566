#pragma once

#include <map>

#include "analysis/analysis.hpp"
#include "graph/critical_path.hpp"
#include "graph/edit.hpp"
#include "graph/rank_graph.hpp"

namespace rankfold::graph {

/// When the last rank ends each step, from the job's start. Replicas count one after the other.
using StepEnds = std::map<StepId, double>;

/// For ends that are each from their own replica's start.
void put_in_sequence(StepEnds& ends, const Replicas& replicas);
/// Each step's length, from the end of the one before it.
std::map<StepId, double> lengths_of(const StepEnds& ends);

inline double mean_step_us(const StepEnds& ends) {
  double last_us = 0;
  for (const auto& [step, end_us] : ends) last_us = std::max(last_us, end_us);
  return last_us / static_cast<double>(ends.size());
}

/// Plays the job again, once for each of the root's edits: every rank keeps its work and its transfers, and
/// waits anew. Collective; the root gets the results. `traces` are taken of the first edit's replay.
std::vector<StepEnds> replay(const JobGraph& graph, const std::vector<Edit>& edits, const RunContext& run,
                             PathTraces* traces = nullptr);

/// The same, with the ends of an MPI program's slices, by their index, for those of its steps.
std::vector<StepEnds> replay_by_slices(const JobGraph& graph, const std::vector<Edit>& edits,
                                       const RunContext& run);

/// Replays the root's edits. Collective.
using Replayer = FunctionRef<std::vector<StepEnds>(std::vector<Edit>)>;

}  // namespace rankfold::graph
