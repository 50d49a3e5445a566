#pragma once

#include <map>
#include <set>

#include "graph/rank_graph.hpp"

namespace rankfold::graph {

/// One step of one rank, on its own clock less any jump. Its ends are unknown where the profile has only
/// totals.
struct StepFrame {
  StepId step = unmarked_step;
  bool follows_previous = false;
  double start_us = unknown;
  double end_us = unknown;
  double clock_jump_us = 0;
  float compute_us = 0;
  float communication_us = 0;
  float between_calls_us = 0;  // Computing and idling beside no call.

  [[nodiscard]] bool is_timed() const { return is_known(start_us); }
};

/// By step.
using StepFrames = std::vector<StepFrame>;
const StepFrame* frame_of(const StepFrames& frames, StepId step);

struct PlacedCall : MatchedCall {
  uint32_t channel;
  bool is_background = false;
  uint32_t node = 0;
  float stay_us =
      0;  // Of an MPI request: until the call that completes it returns, which may be after its end.

  [[nodiscard]] bool states_overlap() const { return !std::isnan(awaited_from_us); }
};

/// What both forms of a rank's graph are built with.
class GraphWriter {
 public:
  /// Calls without a step are placed by their times. Those in none, or in one that is `set_aside`, are left
  /// out.
  GraphWriter(Rank rank, std::vector<ChannelCalls> parts, const StepFrames& frames,
              const std::set<StepId>& set_aside);

  /// Returns its index, and whether it is new.
  std::pair<uint32_t, bool> enter_step(StepId id, double start_us);
  /// Of the next node.
  void add_edge(uint32_t source, double lag_us = 0) { edges.push_back({source, static_cast<float>(lag_us)}); }
  uint32_t add_node(Node node);
  /// `node` has its work, and its place on a track and in a step.
  uint32_t add_call(Node node, PlacedCall& call);
  /// The next node lies at this time, and so begins any slices that begin before it.
  void reach(double time_us);
  RankGraph finish() &&;

  RankGraph graph;  // Until finish(), without the next four.
  std::vector<GraphStep> steps;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<WorkShare> shares;
  std::vector<PlacedCall> calls;  // By start.
  const StepFrames& frames;
  std::vector<double> slice_ends_us;

 private:
  void leave_out_stepless_calls(const std::set<StepId>& set_aside);
  void sum_wait_states();
  void give_slots();

  std::map<StepId, uint32_t> step_indexes_;
  std::map<std::pair<WaitKind, MpiFunction>, WaitState> wait_states_;
  bool follows_scalar_ = false;
};

}  // namespace rankfold::graph
