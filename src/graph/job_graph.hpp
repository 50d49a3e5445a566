#pragma once

#include <mutex>

#include "align/group_matching.hpp"
#include "analysis/analysis.hpp"
#include "graph/chain.hpp"
#include "graph/replay.hpp"
#include "graph/tracks.hpp"

namespace rankfold::graph {

/// Gathers what all ranks' graphs are made of, and builds each where the ranks that it often meets are.
class GraphBuilder {
 public:
  static constexpr StreamSet streams{Stream::traced_graph};

  explicit GraphBuilder(const RunContext& run) : run_(run) {}

  // These three are thread-safe.
  std::unique_ptr<RankScan> scan(const RankContext& rank);
  void add_calls(std::vector<ChannelCalls> matched);
  /// After the scans. It asks for them only if the rank has no traced graph.
  void add_idle_runs(Rank rank, FunctionRef<std::vector<IdleRun>()> find_runs);

  /// Collective; takes the root's steps.
  JobGraph build(const JobSteps& steps);

 private:
  RunContext run_;
  Shuffle by_block_{size_t{16} << 20};
  std::mutex mutex_;
  UnfinishedCounts unfinished_;
  std::set<Rank> traced_ranks_;
};

/// When each rank with calls makes its first, on its own clock. Collective; the root gets them.
std::map<Rank, double> first_call_times(const JobGraph& graph, Communicator& processes);

/// Puts the ranks' starts on the root's `clocks`. Collective; the root gets the steps' recorded ends.
StepEnds start_together(JobGraph& graph, const RankClocks& clocks, Communicator& processes);

}  // namespace rankfold::graph
