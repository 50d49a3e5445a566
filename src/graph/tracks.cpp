#include "graph/tracks.hpp"

#include <algorithm>
#include <numeric>

#include "support/sorting.hpp"

namespace rankfold::graph {
namespace {

constexpr uint32_t no_node = UINT32_MAX;

std::vector<TracedEdge> all_edges_of(const TracedGraph& capture, const UnfinishedCounts& unfinished) {
  std::map<uint8_t, std::vector<uint32_t>> by_track;
  for (uint32_t node = 0; node < capture.nodes.size(); ++node)
    by_track[capture.nodes[node].track].push_back(node);
  std::vector<TracedEdge> edges = capture.edges;
  for (const EventGuess& guess : capture.guesses) {
    const uint32_t skipped = guess.is_certain ? guess.unfinished_count : unfinished.at(guess.place);
    const std::vector<uint32_t>& nodes = by_track[guess.track];
    auto after = std::partition_point(nodes.begin(), nodes.end(), [&](uint32_t node) {
      return node < guess.target && capture.nodes[node].work_count + skipped <= guess.launched_count;
    });
    while (after != nodes.begin() && capture.nodes[*std::prev(after)].kind == TracedNode::Kind::unexplained)
      --after;
    if (after != nodes.begin()) edges.push_back({*std::prev(after), guess.target, capture.event_lag_us});
  }
  sort_by(edges, [](auto& own) { return own.target; });
  return edges;
}

/// Only the end of a call moves data, so what is exposed before that is waiting.
float exposed_wait_us(const TracedNode& node, const PlacedCall& call) {
  const float transfer_us = call.duration_us - call.wait_us;
  const float at_end_us = std::min(transfer_us, node.exposed_end_us);
  const float earlier_share =
      (node.exposed_us - node.exposed_end_us) / std::max(1e-3F, call.duration_us - node.exposed_end_us);
  return std::clamp(node.exposed_us - at_end_us - (transfer_us - at_end_us) * earlier_share, 0.0F,
                    call.wait_us);
}

/// Steps that follow each other are a stretch. Each begins with an origin on track 0, from which whatever was
/// left of earlier work, and the host's lead, are taken as they were recorded.
class TrackBuilder {
 public:
  explicit TrackBuilder(GraphWriter& writer) : out_(writer), is_taken_(writer.calls.size()) {
    for (const StepFrame& frame : out_.frames) {
      const bool goes_on =
          &frame != out_.frames.data() && frame.follows_previous && (&frame - 1)->step == frame.step - 1;
      stretch_of_frame_.push_back(goes_on ? stretch_of_frame_.back() : &frame - out_.frames.data());
    }
  }

  void add(const TracedGraph& capture, const std::vector<TracedEdge>& edges) {
    nodes_ = capture.nodes;
    places_.assign(nodes_.size(), {});
    const std::vector<uint32_t> order = place_nodes(edges);
    for (const uint32_t index : order) {
      const Place& place = places_[index];
      if (place.stretch != stretch_) begin_stretch(place.stretch);
      const TracedNode& node = nodes_[index];
      if (place.predecessor == no_node || places_[place.predecessor].stretch != stretch_) {
        const double ahead_us = since_origin_us(node.start_ns, place);
        out_.add_edge(origin_, node.track == TracedNode::host_track ? ahead_us : std::min(0.0, ahead_us));
        if (place.predecessor != no_node && node.track != TracedNode::host_track)
          add_edge({place.predecessor, index, 0});
      }
      for (uint32_t edge = place.first_edge; edge < edges.size() && edges[edge].target == index; ++edge)
        add_edge(edges[edge]);
      places_[index].node = add_node(node, *place.frame);
    }
    for (const WorkShare& share : capture.shares) {
      if (places_[share.node].node != no_node)
        out_.shares.push_back({places_[share.node].node, share.key, share.time_us});
    }
  }

  /// A call that no node has claimed must still be met.
  void add_other_calls() {
    for (size_t index = 0; index < is_taken_.size(); ++index) {
      PlacedCall& call = out_.calls[index];
      if (is_taken_[index]) continue;
      if (call.role == Role::waiter) call.role = Role::early;
      out_.add_call(Node{.step = out_.enter_step(call.step, call.start_us).first,
                         .hold = Hold::not_at_all,
                         .may_end_step = false},
                    call);
    }
  }

 private:
  struct Place {
    const StepFrame* frame = nullptr;
    int32_t stretch = -1;  // The index of its first frame; -1 outside the job's steps.
    uint32_t predecessor = no_node;
    uint32_t first_edge = 0;
    uint32_t node = no_node;
    int64_t order_ns = 0;
  };

  /// By the time at which they could begin: then no rank waits for a meeting before it has gone to an earlier
  /// one.
  std::vector<uint32_t> place_nodes(const std::vector<TracedEdge>& edges) {
    std::array<uint32_t, 256> last_on_track;
    last_on_track.fill(no_node);
    std::vector<uint32_t> order;
    uint32_t edge = 0;
    for (uint32_t index = 0; index < nodes_.size(); ++index) {
      const TracedNode& node = nodes_[index];
      Place& place = places_[index];
      place.frame = node.step ? frame_of(out_.frames, *node.step) : nullptr;
      if (place.frame != nullptr && place.frame->is_timed()) {
        const int32_t stretch = stretch_of_frame_[place.frame - out_.frames.data()];
        const bool is_over =
            microseconds_of(node.end_ns) - place.frame->clock_jump_us <= out_.frames[stretch].start_us;
        // One window may have been cut to what all ranks recorded.
        const bool is_cut_off = place.frame->step == unmarked_step &&
                                (is_over || microseconds_of(node.start_ns) > place.frame->end_us);
        if (!is_cut_off && (!is_over || is_call(node) || node.track == TracedNode::host_track))
          place.stretch = stretch;
      }
      if (place.stretch >= 0) order.push_back(index);
      place.order_ns = node.start_ns;
      const auto follow = [&](uint32_t source, bool to_end) {
        if (places_[source].stretch == place.stretch)
          place.order_ns = std::max({place.order_ns, places_[source].order_ns,
                                     to_end && is_call(nodes_[source]) ? nodes_[source].end_ns : 0});
      };
      place.predecessor = std::exchange(last_on_track.at(node.track), index);
      if (place.predecessor != no_node) follow(place.predecessor, node.track != TracedNode::host_track);
      for (place.first_edge = edge; edge < edges.size() && edges[edge].target == index; ++edge)
        follow(edges[edge].source, true);
    }
    sort_items(order, [&](uint32_t a, uint32_t b) {
      return std::tie(places_[a].stretch, places_[a].order_ns) <
             std::tie(places_[b].stretch, places_[b].order_ns);
    });
    return order;
  }

  static bool is_call(const TracedNode& node) { return node.kind >= TracedNode::Kind::device_call; }

  [[nodiscard]] double since_origin_us(int64_t time_ns, const Place& place) const {
    return microseconds_of(time_ns) - place.frame->clock_jump_us - out_.frames[stretch_].start_us;
  }

  void begin_stretch(int32_t stretch) {
    const StepFrame& frame = out_.frames[stretch_ = stretch];
    RankGraph& graph = out_.graph;
    const bool is_first = out_.steps.empty();
    if (is_first) graph.start_us = frame.start_us;
    const double last_end_us = is_first ? frame.start_us : out_.steps.back().end_us;
    const uint32_t step = out_.enter_step(frame.step, frame.start_us).first;
    out_.steps[step].skipped_us = std::isfinite(last_end_us) ? frame.start_us - last_end_us : 0;
    for (const auto& [track, node] : std::exchange(last_device_nodes_, {})) out_.add_edge(node);
    origin_ = out_.add_node(Node{.step = step, .may_end_step = false});
  }

  void add_edge(const TracedEdge& edge) {
    const Place& source = places_[edge.source];
    if (source.stretch == stretch_) return out_.add_edge(source.node, edge.lag_us);
    const TracedNode& target = nodes_[edge.target];
    const int64_t end_ns = std::min<int64_t>(nodes_[edge.source].end_ns + std::llround(1e3 * edge.lag_us),
                                             is_call(target) ? target.start_ns : target.end_ns);
    out_.add_edge(origin_, since_origin_us(end_ns, places_[edge.target]));
  }

  uint32_t add_node(const TracedNode& traced, const StepFrame& frame) {
    const bool is_on_host = traced.track == TracedNode::host_track;
    Node node{.work_us = traced.work_us,
              .rest_us = traced.latency_us,
              .step = out_.enter_step(frame.step, frame.start_us).first,
              .track = traced.track + 1U,
              .cause = traced.cause,
              .is_unexplained = traced.kind == TracedNode::Kind::unexplained,
              .may_end_step = !is_on_host || is_call(traced)};
    double& step_end_us = out_.steps[node.step].end_us;
    if (node.may_end_step)
      step_end_us = std::max(step_end_us, microseconds_of(traced.end_ns) - frame.clock_jump_us);
    const uint32_t index = is_call(traced) ? add_calls(node, traced, frame) : out_.add_node(node);
    if (!is_on_host) last_device_nodes_[traced.track] = index;
    return index;
  }

  /// A kernel may carry several calls, and ends with the last. A call without a partner's record is plain
  /// work.
  uint32_t add_calls(Node node, const TracedNode& traced, const StepFrame& frame) {
    const bool is_on_host = traced.kind == TracedNode::Kind::host_call;
    const std::vector<PlacedCall*> calls = take_calls_of(traced, frame);
    if (calls.empty()) return out_.add_node(node);
    node.work_us = traced.latency_us;
    node.cause = Cause::launch_overhead;
    node.hold = is_on_host || calls.size() > 1 ? Hold::to_arrival : Hold::to_end;
    const PlacedCall* longest = *std::max_element(calls.begin(), calls.end(),
                                                  [](auto* a, auto* b) { return a->wait_us < b->wait_us; });
    for (PlacedCall* call : calls) {
      call->is_background = call->awaited_from_us > 0;
      node.exposed_wait_us = is_on_host        ? exposed_host_wait_us(*call)
                             : call == longest ? exposed_wait_us(traced, *call)
                                               : 0;
      out_.add_call(node, *call);
      node.work_us = 0;
    }
    if (calls.size() == 1) return calls.front()->node;
    for (const PlacedCall* call : calls) out_.add_edge(call->node);
    return out_.add_node(Node{.step = node.step, .track = node.track});
  }

  /// By their start, and since one event may start kernels on several streams, by their length.
  std::vector<PlacedCall*> take_calls_of(const TracedNode& traced, const StepFrame& frame) {
    std::vector<PlacedCall>& calls = out_.calls;
    const double start_us = microseconds_of(traced.start_ns) - frame.clock_jump_us;
    std::vector<PlacedCall*> own;
    for (auto call = std::partition_point(calls.begin(), calls.end(),
                                          [&](auto& other) { return other.start_us < start_us; });
         call != calls.end() && call->start_us == start_us; ++call) {
      if (!is_taken_[call - calls.begin()]) own.push_back(&*call);
      if (traced.kind == TracedNode::Kind::host_call && !own.empty()) break;
    }
    const double length_us = microseconds_of(traced.end_ns - traced.start_ns);
    while (own.size() > traced.call_count) {
      own.erase(std::max_element(own.begin(), own.end(), [&](auto* a, auto* b) {
        return std::abs(a->duration_us - length_us) < std::abs(b->duration_us - length_us);
      }));
    }
    for (const PlacedCall* call : own) is_taken_[call - calls.data()] = true;
    return own;
  }

  /// Requests that are completed together are waited for once.
  float exposed_host_wait_us(const PlacedCall& call) {
    const double from_us = std::max(waited_until_us_, call.start_us + std::fmax(0.0F, call.awaited_from_us));
    const double waited_us = std::max(0.0, call.start_us + call.wait_us - from_us);
    if (waited_us > 0) waited_until_us_ = from_us + waited_us;
    return static_cast<float>(waited_us);
  }

  GraphWriter& out_;
  std::vector<bool> is_taken_;  // By call.
  std::vector<int32_t> stretch_of_frame_;
  std::span<const TracedNode> nodes_;
  std::vector<Place> places_;
  int32_t stretch_ = -1;
  uint32_t origin_ = 0;
  std::map<uint8_t, uint32_t> last_device_nodes_;  // By track.
  double waited_until_us_ = -HUGE_VAL;
};

}  // namespace

RankGraph build_tracks(GraphWriter writer, const std::vector<TracedGraph>& captures,
                       const UnfinishedCounts& unfinished) {
  writer.graph.form = RankGraph::Form::tracks;
  writer.graph.replays_graphs = captures.back().replays_graphs;
  TrackBuilder builder(writer);
  for (const TracedGraph& capture : captures) builder.add(capture, all_edges_of(capture, unfinished));
  builder.add_other_calls();
  return std::move(writer).finish();
}

}  // namespace rankfold::graph
