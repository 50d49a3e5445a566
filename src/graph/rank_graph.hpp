#pragma once

#include <algorithm>
#include <vector>

#include "align/calls.hpp"
#include "model/traced_graph.hpp"
#include "support/paged_array.hpp"

namespace rankfold::graph {

/// How long a node keeps its track from the next one.
enum class Hold : uint8_t { to_end, to_arrival, not_at_all };

/// Waits for its track and its edges, works, and then perhaps goes to a meeting. Only `work_us` and `rest_us`
/// are inputs of a replay.
struct Node {
  float work_us = 0;
  float rest_us = 0;  // Of a call, its transfer. Of a run of kernels, the gaps between them.

  // A call as it was recorded.
  float start_us = 0;  // After the start of its step.
  float wait_us = 0;
  float exposed_wait_us = 0;  // The part of the wait in which the rank did nothing else.
  uint32_t meeting = 0;
  int32_t partner = 0;  // As in MatchedCall.

  uint32_t edges_end = 0;  // Its edges begin where those of the node before it end.
  uint32_t step : 24 = 0;  // An index, as is `channel`.
  uint32_t track : 8 = 0;
  uint32_t channel : 24 = 0;
  Cause cause : 4 = Cause::compute;  // Of its work.
  Role role : 2 = Role::unmatched;
  Hold hold : 2 = Hold::to_end;
  uint32_t slot : 24 = 0;            // Where a replay keeps its end for later edges; 0 if none starts here.
  CallUse use : 3 = CallUse::other;  // Of a call, and of work that only serves one.
  bool is_call : 1 = false;
  bool lacks_member : 1 = false;
  bool is_background : 1 = false;  // The rank went on while the call ran.
  bool is_unexplained : 1 = false;
  bool may_end_step : 1 = true;  // A host that only launches does not.

  [[nodiscard]] bool may_hide_a_wait() const { return is_call && (role == Role::unmatched || lacks_member); }
};

uint32_t first_edge_of(const auto& nodes, size_t node) { return node == 0 ? 0 : nodes[node - 1].edges_end; }

/// Its node starts no sooner than the lag after the source's end. A host may be ahead by a negative one.
struct Edge {
  uint32_t source = 0;
  float lag_us = 0;
};

/// What the root needs to know of one rank's calls in one step.
struct StepCalls {
  Rank rank = 0;
  StepId step = unmarked_step;
  uint32_t call_count = 0;
  uint32_t unmatched_count = 0;
  float longest_gap_us = 0;  // In a chain, between two calls.
  /// Transfers that may have run in the background, though no other call shows it: those of a series
  /// of collectives in one group with only gaps between them.
  float hideable_us = 0;
  float transfers_us = 0;    // The time of its calls, less the waiting that was seen,
  float unseen_us = 0;       // and the part of that which may be waiting all the same.
  float awaited_us = 0;      // Of the transfers, those that ran beside no computing,
  float held_up_us = 0;      // and their time beyond what the quicker of their like take.
  float absent_wait_us = 0;  // Waiting for ranks without a profile, by the profiler's own transit times.
};

/// Times are on the rank's own clock, less any jump.
struct GraphStep {
  StepCalls calls;
  uint32_t longest_gap_node = 0;
  float compute_us = 0;  // Less than its nodes' work, where kernels run side by side.
  double start_us = 0;
  double end_us = -HUGE_VAL;
  double skipped_us = 0;  // Before it, in steps that are not in the graph.
};

struct WaitState {
  Rank rank = 0;
  WaitKind kind = WaitKind::collective;
  MpiFunction function = 0;
  double waited_us = 0;
  double outside_steps_us = 0;  // More of it.
};

struct RankGraph {
  enum class Form : uint8_t {
    tracks,       // A host and its streams.
    chain,        // One track, with work by cause.
    mixed_chain,  // Its computing and idle time cannot be told apart, and have the cause `compute`.
  };

  // What each turn of a replay reads stands first.
  PagedArray<Node> nodes;  // Each after all that it waits for, on any rank.
  PagedArray<Edge> edges;
  Rank rank = 0;
  Form form = Form::chain;
  bool replays_graphs = false;
  bool may_hide_waits = false;  // Some of its nodes may.
  double start_us =
      0;  // Of track 0: on its own clock, and once the job's graph is whole, from the job's start.
  std::vector<Channel> channels;
  PagedArray<GraphStep> steps;
  PagedArray<WorkShare> shares;  // By node. Only tracks have any.
  uint32_t slot_count = 0;       // The first ones are the tracks'.
  std::vector<WaitState> wait_states;
  std::vector<float> even_work_us;   // By node, if an edit needs it: its work with even microbatches.
  std::vector<uint32_t> slice_ends;  // Of an MPI program: the node after each slice but the last.

  [[nodiscard]] uint32_t slice_of(uint32_t node) const {
    return static_cast<uint32_t>(std::upper_bound(slice_ends.begin(), slice_ends.end(), node) -
                                 slice_ends.begin());
  }
  /// The same, and quicker along the nodes, given the slice of an earlier one.
  [[nodiscard]] uint32_t slice_of(uint32_t node, uint32_t earlier_slice) const {
    while (earlier_slice < slice_ends.size() && slice_ends[earlier_slice] <= node) ++earlier_slice;
    return earlier_slice;
  }
};

/// This process's ranks, and the process of every rank.
struct JobGraph {
  std::vector<RankGraph> own;
  std::vector<int32_t> process_of;             // By rank.
  std::vector<int32_t> index_of;               // By rank, in `own`.
  std::vector<std::vector<int32_t>> clusters;  // Of indexes in `own`: ranks that meet often.
  std::vector<int32_t> cluster_of;             // By rank; -1 in other processes.
  bool may_hide_waits = false;                 // On any rank of the job.
};

}  // namespace rankfold::graph
