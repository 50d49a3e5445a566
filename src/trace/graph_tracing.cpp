#include "trace/graph_tracing.hpp"

#include <algorithm>

#include "trace/host_causes.hpp"
#include "trace/latencies.hpp"
#include "trace/stream_events.hpp"

namespace rankfold {
namespace {

class MeanDelay {
 public:
  void add(int64_t delay_ns) {
    if (std::abs(delay_ns) > latencies::longest_gap_ns) return;
    sum_ns_ += delay_ns;
    ++count_;
  }
  [[nodiscard]] float time_us(float otherwise_us) const {
    return count_ == 0 ? otherwise_us
                       : static_cast<float>(microseconds_of(sum_ns_) / static_cast<double>(count_));
  }

 private:
  int64_t sum_ns_ = 0;
  int64_t count_ = 0;
};

/// All threads that launch are one chain, since they hand over to each other.
class GraphTracer {
 public:
  explicit GraphTracer(const TracingSources& sources)
      : in_(sources), causes_(sources.host, sources.main_thread), events_(sources.order, writer_) {}

  TracedGraph trace() && {
    auto calls = in_.order.calls.read();
    const OrderingCall* call = calls.next();
    for (auto work = in_.order.work.read(); const LaunchedWork* next = work.next();) {
      if (!step_ || next->step != *step_) enter_step(*next);
      for (; call != nullptr && call->time_ns < next->order_ns; call = calls.next()) add_call(*call);
      next->work.is_on_host ? add_host_message(next->work) : add_work(next->work);
    }
    const float gap_us = after_predecessor_.time_us(0);
    TracedGraph graph = std::move(writer_).finish(
        {after_launch_.time_us(gap_us), gap_us, after_event_.time_us(gap_us)}, in_.origin_ns);
    graph.replays_graphs = shared_launch_balance_ > 0;
    return graph;
  }

 private:
  /// When all that some work depends on, but its launch, had ended.
  struct Readiness {
    int64_t time_ns = 0;
    uint8_t track = 0;
    std::optional<uint32_t> event;  // If that came last, and not its predecessor.
    bool is_met_at_once = false;    // The work began then.
  };

  struct Block {
    OrderingCall call;
    bool is_aside = false;  // Other threads went on launching.
  };

  void enter_step(const LaunchedWork& next) {
    const StepRanges& steps = in_.steps;
    const StepRanges::Index previous = std::exchange(step_, next.step).value_or(StepRanges::none);
    const bool is_marked = next.step != StepRanges::none;
    const bool goes_on =
        is_marked && previous != StepRanges::none &&
        (steps[next.step].number <= steps[previous].number || steps[next.step].follows(steps[previous]));
    if (!goes_on) {
      writer_.finish_host_work();
      now_ns_ =
          std::max(now_ns_, is_marked ? std::min(steps[next.step].start_ns, next.order_ns) : next.order_ns);
    }
    writer_.enter_step(is_marked       ? as_step_id(steps[next.step].number)
                       : steps.empty() ? std::optional(unmarked_step)
                                       : std::nullopt);
    events_.enter_step();
  }

  void add_call(const OrderingCall& call) {
    using enum OrderingCall::Kind;
    if (!call.message && call.thread != in_.main_thread && !in_.order.launching_threads.contains(call.thread))
      return;
    if (call.kind == record_event) return events_.record_event(call.correlation);
    if (call.kind == wait_for_event) return events_.wait_for_event(call.correlation);
    if (call.kind == resume) return end_block(call);
    work_until(call.time_ns, call.thread, {});
    blocks_.push_back({call});
  }

  void end_block(const OrderingCall& end) {
    const auto block = std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& open) {
      return open.call.thread == end.thread && open.call.message == end.message;
    });
    if (block == blocks_.end()) return;
    const bool is_aside = block->is_aside;
    blocks_.erase(block);
    if (is_aside) return;
    if (end.message) {
      if (const auto call = host_calls_.extract(*end.message)) writer_.hold_host(call.mapped(), 0);
      now_ns_ = std::max(now_ns_, end.time_ns);
      return;
    }
    for (const uint32_t node : events_.ended_by(end.time_ns)) {
      writer_.hold_host(node, 0);
      now_ns_ = std::max(now_ns_, writer_[node].end_ns);
    }
  }

  void add_host_message(const Work& work) {
    if (in_.messages[work.first_message].completes_known_requests) return;
    work_until(work.start_ns, in_.main_thread, {});
    host_calls_[work.first_message] = writer_.add_host_call(work);
    if (in_.messages[work.first_message].waited_in != 0) now_ns_ = std::max(now_ns_, work.end_ns);
  }

  /// Time in which no span shows the host is its own, unless it waits there unseen. That is so if the capture
  /// shows no waiting at all, or if a long silence ends just as the device runs out of work.
  [[nodiscard]] bool is_unseen_wait(const HostStretch& stretch, const Readiness& ready) const {
    if (!stretch.is_between_calls || stretch.place != no_symbol || stretch.start_ns >= ready.time_ns)
      return false;
    return !in_.host.has_blocking_calls ||
           (stretch.end_ns - stretch.start_ns > latencies::longest_gap_ns &&
            std::abs(stretch.end_ns - busy_until_ns_) <= latencies::reaction_ns);
  }

  void work_until(int64_t time_ns, uint32_t thread, const Readiness& ready) {
    const int64_t from_ns = std::exchange(now_ns_, std::max(now_ns_, time_ns));
    if (from_ns == 0 || time_ns <= from_ns ||
        std::any_of(blocks_.begin(), blocks_.end(), [](auto& block) { return !block.is_aside; }))
      return;
    for (HostStretch stretch : causes_.between(from_ns, time_ns, thread)) {
      if (is_unseen_wait(stretch, ready)) {
        stretch.start_ns = std::min(stretch.end_ns, ready.time_ns);
        if (stretch.end_ns - stretch.start_ns <= latencies::longest_gap_ns)
          stretch.cause = Cause::launch_overhead;
        hold_until(stretch.start_ns, ready);
      }
      writer_.add_host_work(stretch.cause, stretch.start_ns, stretch.end_ns, stretch.place);
    }
  }

  void hold_until(int64_t time_ns, const Readiness& ready) {
    if (ready.is_met_at_once) return writer_.limit_lead();
    writer_.close_run();
    const uint32_t source = ready.event ? *ready.event : writer_.nodes_on(ready.track).back();
    writer_.hold_host(source, time_ns - writer_[source].end_ns);
  }

  /// Takes the host to where it has handed the work over, and returns that moment.
  int64_t launch(const Work& work, const Readiness& ready) {
    if (std::exchange(last_correlation_, work.correlation) == work.correlation) {
      ++shared_launch_balance_;
      return launched_ns_;
    }
    --shared_launch_balance_;
    for (Block& block : blocks_) {
      if (!block.call.message && block.call.thread != work.thread && block.call.thread != in_.main_thread)
        block.is_aside = true;
    }
    const int64_t call_start_ns = work.launched_ns - work.launch_length_ns;
    const bool is_long = work.launch_length_ns > latencies::blocked_call_ns;
    if (!is_long) usual_launch_ns_ = work.launch_length_ns;
    const bool finds_queue_full = is_long && ready.time_ns - work.launched_ns > latencies::full_queue_ns;
    launched_ns_ = finds_queue_full || (blocks_host(work) && ready.time_ns > call_start_ns)
                       ? std::min(call_start_ns + usual_launch_ns_, work.launched_ns)
                       : std::clamp(work.start_ns, call_start_ns, work.launched_ns);
    work_until(launched_ns_, work.thread, ready);
    if (!finds_queue_full) return launched_ns_;
    writer_.limit_lead();
    now_ns_ = std::max(now_ns_, work.launched_ns);
    return launched_ns_ = work.launched_ns;
  }

  static bool blocks_host(const Work& work) {
    return work.activity == Activity::memory && work.end_ns <= work.launched_ns &&
           work.end_ns > work.launched_ns - work.launch_length_ns;
  }

  void add_work(const Work& work) {
    const bool is_call = work.activity == Activity::communication;
    StreamEvents::Stream& stream = events_.stream_of(work);
    auto [awaited, latest] =
        events_.find_awaited(work, is_call ? in_.messages[work.first_message].kind : MessageKind::other);
    Readiness ready{stream.end_ns, stream.track};
    if (latest && writer_[*latest].end_ns > stream.end_ns)
      ready = {writer_[*latest].end_ns, stream.track, latest};
    ready.is_met_at_once = work.start_ns - ready.time_ns <= latencies::reaction_ns;
    // A kernel that was launched to start early spins until its predecessor has ended.
    const int64_t start_ns = std::clamp(stream.end_ns, work.start_ns, work.end_ns);
    const int64_t launch_ns = work.launched_ns != 0 ? launch(work, ready) : 0;
    measure_latency(start_ns, launch_ns, ready);

    TracedNode piece{.start_ns = std::max(launch_ns, ready.time_ns),
                     .end_ns = start_ns,
                     .work_count = stream.work_count,
                     .track = stream.track};
    if (piece.start_ns != 0 && start_ns - piece.start_ns > latencies::longest_gap_ns) {
      piece.work_us = static_cast<float>(microseconds_of(start_ns - piece.start_ns));
      piece.cause = Cause::unknown;
      piece.kind = TracedNode::Kind::unexplained;
      writer_.add_device_work(piece, launch_ns, std::exchange(awaited, {}));
    }
    stream.end_ns = std::max(stream.end_ns, work.end_ns);
    busy_until_ns_ = std::max(busy_until_ns_, work.end_ns);
    piece = {.start_ns = is_call ? work.start_ns : start_ns,
             .end_ns = stream.end_ns,
             .work_us = static_cast<float>(microseconds_of(work.end_ns - start_ns)),
             .latency_us = 1,
             .work_count = ++stream.work_count,
             .track = stream.track,
             .cause = work.activity == Activity::memory ? Cause::copy : Cause::compute};
    if (is_call) describe_call(work, piece);
    writer_.add_device_work(piece, launch_ns, std::move(awaited),
                            work.activity == Activity::compute ? work.name : no_symbol);
    if (!blocks_host(work)) return;
    writer_.close_run();
    writer_.hold_host(writer_.nodes_on(stream.track).back(), 0);
    now_ns_ = std::max(now_ns_, work.end_ns);
  }

  void describe_call(const Work& work, TracedNode& node) const {
    const Message& message = in_.messages[work.first_message];
    node.cause = Cause::communication;
    node.kind = TracedNode::Kind::device_call;
    node.call_count = work.message_count;
    for (uint32_t index = 0; index < work.message_count; ++index)
      node.exposed_us += in_.exposed_us[work.first_message + index];
    node.exposed_end_us =
        std::min(node.exposed_us,
                 static_cast<float>(microseconds_of(message.awaited_to_ns - message.awaited_from_ns)));
  }

  void measure_latency(int64_t start_ns, int64_t launch_ns, const Readiness& ready) {
    if (launch_ns > ready.time_ns) after_launch_.add(start_ns - launch_ns);
    if (launch_ns + latencies::reaction_ns < ready.time_ns ||
        (ready.is_met_at_once && !in_.host.has_blocking_calls))
      (ready.event ? after_event_ : after_predecessor_).add(start_ns - ready.time_ns);
  }

  const TracingSources& in_;
  HostCauses causes_;
  NodeWriter writer_;
  StreamEvents events_;
  std::optional<StepRanges::Index> step_;
  int64_t now_ns_ = 0;  // The host's time has been accounted for up to here.
  int64_t busy_until_ns_ = 0;
  std::vector<Block> blocks_;
  std::map<uint32_t, uint32_t> host_calls_;  // Nodes, by message.
  int64_t last_correlation_ = -1;
  int64_t launched_ns_ = 0;
  int64_t usual_launch_ns_ = 0;
  int64_t shared_launch_balance_ = 0;  // Work that shares its launch, less work that does not.
  MeanDelay after_launch_;
  MeanDelay after_predecessor_;
  MeanDelay after_event_;
};

}  // namespace

TracedGraph trace_graph(const TracingSources& sources) {
  sources.order.add_waits_for(sources.messages);
  return GraphTracer(sources).trace();
}

}  // namespace rankfold
