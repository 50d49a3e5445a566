#include "trace/node_writer.hpp"

#include <algorithm>

#include "trace/latencies.hpp"

namespace rankfold {
namespace {

void absorb(TracedNode& node, const TracedNode& next) {
  node.end_ns = next.end_ns;
  node.work_us += next.work_us;
  node.latency_us += next.latency_us;
  node.work_count = next.work_count;
}

}  // namespace

void NodeWriter::enter_step(std::optional<StepId> step) {
  close_run();
  step_ = step;
}

void NodeWriter::add_host_work(Cause cause, int64_t start_ns, int64_t end_ns, Symbol place) {
  if (end_ns <= start_ns) return;
  if (cause != Cause::launch_overhead) {
    close_run();
    has_other_work_ = true;
    if (place != no_symbol)
      places_.push_back({place, static_cast<float>(microseconds_of(end_ns - start_ns)), 0, cause});
  }
  (cause == Cause::launch_overhead ? launching_us_ : other_us_[cause]) += microseconds_of(end_ns - start_ns);
  if (!host_from_ns_) host_from_ns_ = start_ns;
  host_until_ns_ = end_ns;
}

void NodeWriter::hold_host(uint32_t source, int64_t lag_ns) {
  finish_host_work();
  holds_.push_back({source, 0, static_cast<float>(microseconds_of(lag_ns))});
  host_until_ns_ = std::max(host_until_ns_, graph_.nodes[source].end_ns + lag_ns);
}

uint32_t NodeWriter::add_host_call(const Work& work) {
  finish_host_work();
  const uint32_t index = add_host_node(Cause::launch_overhead, 0, work.start_ns);
  TracedNode& node = graph_.nodes[index];
  node.start_ns = work.start_ns;
  node.end_ns = work.end_ns;
  node.kind = TracedNode::Kind::host_call;
  last_host_node_.reset();
  return index;
}

void NodeWriter::add_device_work(const TracedNode& piece, int64_t launch_ns, Events events, Symbol name) {
  if (!run_.empty()) {
    const TracedNode& last = run_.back().node;
    if (!events.empty() ||
        std::tie(last.track, last.cause, last.kind) != std::tie(piece.track, piece.cause, piece.kind))
      close_run();
  }
  if (has_other_work_) finish_host_work();
  if (run_.empty()) run_events_ = std::move(events);
  if (name != no_symbol) kernels_.push_back({name, piece.work_us, piece.work_count, piece.cause});
  const Part part{piece, launching_us_, run_.empty() ? 0 : run_.back().device_us + run_.back().node.work_us,
                  launch_ns};
  if (launch_ns != 0 || run_.empty()) last_launch_ = part;
  // A launch so soon after another holds nothing up for longer than a device takes to react.
  if (!run_.empty() &&
      (launch_ns == 0 || part.host_us - run_.back().host_us < microseconds_of(latencies::reaction_ns))) {
    absorb(run_.back().node, piece);
  } else {
    extend_hull(part);
  }
  if (piece.kind != TracedNode::Kind::work) close_run();
}

void NodeWriter::add_share(uint32_t node, const Named& work) {
  if (work.name >= latest_shares_.size()) latest_shares_.resize(2 * size_t{work.name} + 1);
  uint32_t& latest = latest_shares_[work.name];
  if (latest == 0 || graph_.shares[latest - 1].node != node) {
    graph_.shares.push_back({node, work.name});
    latest = static_cast<uint32_t>(graph_.shares.size());
  }
  graph_.shares[latest - 1].time_us += work.time_us;
}

void NodeWriter::extend_hull(const Part& part) {
  for (; run_.size() > 1; run_.pop_back()) {
    Part& first = run_[run_.size() - 2];
    const Part& middle = run_.back();
    if ((middle.host_us - first.host_us) * (part.device_us - first.device_us) >
        (part.host_us - first.host_us) * (middle.device_us - first.device_us))
      break;
    absorb(first.node, middle.node);
  }
  run_.push_back(part);
}

void NodeWriter::close_run() {
  if (run_.empty()) return;
  double written_us = 0;
  const auto write_launching = [&](const Part& part) {
    const double work_us = part.host_us - std::exchange(written_us, part.host_us);
    return work_us == 0 && holds_.empty() && last_host_node_
               ? *last_host_node_
               : add_host_node(Cause::launch_overhead, work_us, part.launch_ns);
  };
  uint32_t node = 0;
  auto kernel = kernels_.begin();
  for (const Part& part : run_) {
    const auto launch = part.launch_ns != 0 ? std::optional(write_launching(part)) : std::nullopt;
    node = add_node(part.node);
    for (; kernel != kernels_.end() && kernel->work_count <= part.node.work_count; ++kernel)
      add_share(node, *kernel);
    by_track_[part.node.track].push_back(node);
    if (launch) {
      launch_edges_.push_back(graph_.edges.size());
      graph_.edges.push_back({*launch, node});
    }
    for (const uint32_t source : std::exchange(run_events_.sources, {})) {
      event_edges_.push_back(graph_.edges.size());
      graph_.edges.push_back({source, node});
    }
    for (EventGuess guess : std::exchange(run_events_.guesses, {})) {
      guess.target = node;
      graph_.guesses.push_back(guess);
    }
  }
  // A call's length is mostly waiting, which says nothing of how much work is queued.
  if (limits_lead_ && last_launch_.launch_ns != 0 && graph_.nodes[node].kind == TracedNode::Kind::work) {
    write_launching(last_launch_);
    holds_.push_back(
        {node, 0, static_cast<float>(microseconds_of(last_launch_.launch_ns - graph_.nodes[node].end_ns))});
    limits_lead_ = false;
  }
  launching_us_ -= written_us;
  run_.clear();
  kernels_.clear();
}

uint32_t NodeWriter::add_node(TracedNode node) {
  node.step = step_;
  graph_.nodes.push_back(node);
  return static_cast<uint32_t>(graph_.nodes.size() - 1);
}

uint32_t NodeWriter::add_host_node(Cause cause, double work_us, int64_t end_ns) {
  const int64_t start_ns = std::min(end_ns, host_from_ns_.value_or(end_ns));
  const uint32_t node = add_node(
      {.start_ns = start_ns, .end_ns = end_ns, .work_us = static_cast<float>(work_us), .cause = cause});
  for (const TracedEdge& hold : std::exchange(holds_, {}))
    graph_.edges.push_back({hold.source, node, hold.lag_us});
  host_from_ns_ = end_ns < host_until_ns_ ? std::optional(end_ns) : std::nullopt;
  last_host_node_ = node;
  return node;
}

void NodeWriter::finish_host_work() {
  close_run();
  other_us_[Cause::launch_overhead] = std::exchange(launching_us_, 0);
  for (const Cause cause : idle_causes) {
    if (!(other_us_[cause] > 0)) continue;
    const uint32_t node = add_host_node(cause, std::exchange(other_us_[cause], 0), host_until_ns_);
    for (const Named& place : places_) {
      if (place.cause == cause) add_share(node, place);
    }
  }
  places_.clear();
  has_other_work_ = false;
}

TracedGraph NodeWriter::finish(const Latencies& latencies, int64_t origin_ns) && {
  close_run();
  // Every kernel takes the gap after its predecessor, so edges hold only the rest.
  const float gap_us = latencies.after_predecessor_us;
  graph_.event_lag_us = latencies.after_event_us - gap_us;
  for (const uint32_t edge : launch_edges_) graph_.edges[edge].lag_us = latencies.after_launch_us - gap_us;
  for (const uint32_t edge : event_edges_) graph_.edges[edge].lag_us = graph_.event_lag_us;
  for (TracedNode& node : graph_.nodes) {
    node.latency_us *= gap_us;
    node.start_ns += origin_ns;
    node.end_ns += origin_ns;
  }
  return std::move(graph_);
}

}  // namespace rankfold
