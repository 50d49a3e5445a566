#include "graph/chain.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold::graph {
namespace {

constexpr double rounding_us = 2;

/// Where a rank stops for a background call, or ends a step.
struct Stop {
  size_t calls_before;
  double time_us;
  StepId step;
  std::optional<size_t> awaited_call;
};

/// Marks the calls that run behind the rank's back. A trace says where the rank then waited for them.
std::vector<Stop> find_stops(std::vector<PlacedCall>& calls, const StepFrames& frames) {
  const auto calls_before = [&](double time_us) {
    return static_cast<size_t>(
        std::partition_point(calls.begin(), calls.end(),
                             [&](const PlacedCall& call) { return call.start_us < time_us; }) -
        calls.begin());
  };
  std::vector<Stop> stops;
  std::map<StepId, size_t> step_ends;  // In calls.
  for (size_t index = 0; index < calls.size(); ++index) {
    PlacedCall& call = calls[index];
    step_ends[call.step] = index + 1;
    const double leeway_us =
        call.states_overlap() ? rounding_us : std::max(rounding_us, 0.1 * call.duration_us);
    const bool is_overtaken =
        index + 1 < calls.size() && calls[index + 1].start_us < call.end_us() - leeway_us;
    call.is_background = is_overtaken || call.awaited_from_us > rounding_us;
    if (!call.is_background || !(call.awaited_from_us < HUGE_VALF)) continue;
    // A call that began before this one ended did not wait for it.
    const double time_us = call.start_us + call.awaited_from_us;
    const size_t before = std::max(index + 1, calls_before(std::max(time_us, call.end_us() - rounding_us)));
    stops.push_back({before, std::max(time_us, calls[before - 1].start_us), call.step, index});
  }
  for (const StepFrame& frame : frames)
    if (frame.is_timed())
      stops.push_back({std::max(step_ends[frame.step], calls_before(frame.end_us - rounding_us)),
                       frame.end_us, frame.step});
  const auto order_of = [&](const Stop& stop) {
    return std::tuple(stop.calls_before, stop.time_us,
                      stop.awaited_call ? calls[*stop.awaited_call].end_us() : HUGE_VAL);
  };
  sort_items(stops, [&](const Stop& a, const Stop& b) { return order_of(a) < order_of(b); });
  return stops;
}

/// Finds the idle time that lies in a gap.
class IdleIndex {
 public:
  IdleIndex(std::vector<IdleRun> runs, const StepFrames& frames) {
    for (IdleRun& run : runs) {
      if (const StepFrame* frame = frame_of(frames, run.step)) run.at_us -= frame->clock_jump_us;
    }
    sort_by(runs, &IdleRun::at_us);
    for (const IdleRun& run : runs) {
      Sums& sums = by_cause_[run.cause];
      sums.emplace_back(run.at_us, run.time_us + (sums.empty() ? 0 : sums.back().second));
    }
  }

  /// Calls `visit(cause, time_us)` for each, and returns the rest of the gap.
  [[nodiscard]] double for_each_part(double start_us, double end_us, const auto& visit) const {
    double left_us = end_us - start_us;
    for (const auto& [cause, sums] : by_cause_) {
      const double time_us = std::min(left_us, sum_before(sums, end_us) - sum_before(sums, start_us));
      if (!(time_us > 0)) continue;
      visit(cause, time_us);
      left_us -= time_us;
    }
    return left_us;
  }

 private:
  using Sums = std::vector<std::pair<double, double>>;  // Each run's moment, and the time up to its end.

  static double sum_before(const Sums& sums, double time_us) {
    const auto after =
        std::partition_point(sums.begin(), sums.end(), [&](auto& sum) { return sum.first < time_us; });
    return after == sums.begin() ? 0 : std::prev(after)->second;
  }

  std::map<Cause, Sums> by_cause_;
};

class ChainBuilder {
 public:
  ChainBuilder(GraphWriter& writer, const IdleIndex& idle)
      : out_(writer), calls_(writer.calls), idle_(idle) {}

  void add_calls() {
    const std::vector<Stop> stops = find_stops(calls_, out_.frames);
    out_.nodes.reserve(calls_.size() + out_.frames.size());
    out_.graph.start_us = now_us_ = foreground_end_us_ = calls_.front().start_us;
    auto stop = stops.begin();
    for (size_t index = 0; index <= calls_.size(); ++index) {
      const double next_us = index < calls_.size() ? calls_[index].start_us
                             : stops.empty()       ? now_us_
                                                   : stops.back().time_us;
      // A gap belongs to the slice that holds its middle, also where a step ends within it.
      for (bool is_new_gap = true;; is_new_gap = stop++->awaited_call.has_value()) {
        const auto end = std::find_if(stop, is_new_gap ? stops.end() : stop, [&](auto& next) {
          return next.calls_before > index || next.awaited_call;
        });
        if (is_new_gap)
          out_.reach((now_us_ + (end != stops.end() && end->calls_before == index ? end->time_us : next_us)) /
                     2);
        if (stop == stops.end() || stop->calls_before != index) break;
        add_stop(*stop);
      }
      if (index < calls_.size()) add_call(index);
    }
    mend_first_gaps();
    if (std::any_of(calls_.begin(), calls_.end(),
                    [](auto& call) { return call.is_background || call.states_overlap(); })) {
      for (GraphStep& step : out_.steps) step.calls.hideable_us = 0;
    }
  }

  /// Whatever communication the steps have is one call that meets nobody.
  void add_steps_alone() {
    for (const StepFrame& frame : out_.frames) {
      const uint32_t step = enter_step(frame.step, now_us_);
      const double end_us =
          frame.is_timed() ? frame.end_us : now_us_ + frame.between_calls_us + frame.communication_us;
      out_.reach((now_us_ + end_us) / 2);
      Node node = work_for(step, now_us_, end_us);
      node.rest_us = std::min(node.work_us, frame.communication_us);
      node.work_us -= node.rest_us;
      node.is_call = node.rest_us > 0;
      out_.add_node(node);
      out_.steps[step].end_us = now_us_ = foreground_end_us_ = end_us;
    }
  }

 private:
  /// What a step's gaps are, where only its totals say what lies before its first call.
  struct Gaps {
    uint32_t first_node = 0;
    double sum_us = 0;
  };

  uint32_t enter_step(StepId id, double time_us) {
    if (step_ && out_.steps[*step_].calls.step == id) return *step_;
    const auto [index, is_new] = out_.enter_step(id, time_us);
    step_ = index;
    if (!is_new) return index;
    gaps_.push_back({static_cast<uint32_t>(out_.nodes.size())});
    const StepFrame* frame = frame_of(out_.frames, id);
    if (frame != nullptr && frame->is_timed() &&
        (index == 0 || !frame->follows_previous || frame_of(out_.frames, id - 1) == nullptr)) {
      (index == 0 ? out_.graph.start_us : out_.steps[index].skipped_us) =
          frame->start_us - (index == 0 ? 0 : now_us_);
      now_us_ = foreground_end_us_ = frame->start_us;
      running_.clear();
    }
    return index;
  }

  /// Adds the gap's idle time, and returns a node with the rest.
  Node work_for(uint32_t step, double from_us, double to_us) {
    const double rest_us = idle_.for_each_part(from_us, to_us, [&](Cause cause, double time_us) {
      out_.add_node(Node{.work_us = static_cast<float>(time_us), .step = step, .cause = cause});
    });
    GraphStep& own = out_.steps[step];
    const auto gap_us = static_cast<float>(to_us - from_us);
    gaps_[step].sum_us += std::max(0.0F, gap_us);
    if (gap_us > own.calls.longest_gap_us) {
      own.calls.longest_gap_us = gap_us;
      own.longest_gap_node = static_cast<uint32_t>(out_.nodes.size());
    }
    return Node{.work_us = static_cast<float>(rest_us), .step = step};
  }

  void add_call(size_t index) {
    PlacedCall& call = calls_[index];
    const uint32_t step = enter_step(call.step, call.start_us);
    stay_until(call.start_us, step);
    const auto followed = take_followed(call);
    const double ready_us = followed ? std::max(now_us_, calls_[*followed].end_us()) : now_us_;
    const auto gap_us = static_cast<float>(call.start_us - ready_us);
    // The rank does not post it then: it was queued behind another, or began while the rank was in one.
    const bool is_aside = call.is_background && (followed || gap_us < 0);
    if (is_aside && out_.edges.size() > first_edge_of(out_.nodes, out_.nodes.size()))
      out_.add_node(Node{.step = step});
    if (followed) await(*followed);
    Node node = is_aside ? Node{.work_us = gap_us, .step = step} : work_for(step, ready_us, call.start_us);
    node.hold = is_aside ? Hold::not_at_all : call.is_background ? Hold::to_arrival : Hold::to_end;
    node.exposed_wait_us = call.is_background ? 0 : call.wait_us;

    StepCalls& sums = out_.steps[step].calls;
    if (sums.call_count > 0 && calls_[index - 1].channel == call.channel &&
        out_.graph.channels[call.channel].is_collective)
      sums.hideable_us +=
          std::max(0.0F, std::min(gap_us, calls_[index - 1].duration_us - calls_[index - 1].wait_us));
    out_.add_call(node, call);
    if (node.hold == Hold::to_arrival) now_us_ = call.start_us;
    if (node.hold == Hold::to_end) now_us_ = foreground_end_us_ = call.end_us();
    if (call.is_background && !(call.awaited_from_us < HUGE_VALF)) running_.emplace(call.end_us(), index);
  }

  void add_stop(const Stop& stop) {
    const uint32_t step = enter_step(stop.step, stop.time_us);
    if (stop.time_us > waiting_from_us_ || !stop.awaited_call) stay_until(stop.time_us, step);
    if (stop.awaited_call) {
      waiting_from_us_ = stop.time_us + rounding_us / 4;
      staying_until_us_ = std::max(staying_until_us_,
                                   calls_[*stop.awaited_call].start_us + calls_[*stop.awaited_call].stay_us);
    }
    if (stop.time_us > now_us_ || !stop.awaited_call) {
      out_.add_node(work_for(step, now_us_, std::max(now_us_, stop.time_us)));
      now_us_ = std::max(now_us_, stop.time_us);
    }
    foreground_end_us_ = now_us_;
    if (stop.awaited_call) now_us_ = foreground_end_us_ = std::max(now_us_, await(*stop.awaited_call));
    out_.steps[step].end_us = std::max(out_.steps[step].end_us, now_us_);
  }

  /// What is left of a wait once its requests have been served is the library's own work on them.
  void stay_until(double time_us, uint32_t step) {
    const double end_us = std::min(time_us, staying_until_us_);
    if (end_us <= now_us_) return;
    out_.add_node(
        Node{.work_us = static_cast<float>(end_us - now_us_), .step = step, .cause = Cause::transfer});
    now_us_ = foreground_end_us_ = end_us;
  }

  /// Lets the next node wait for a background call. Returns when that ended.
  double await(size_t index) {
    const PlacedCall& call = calls_[index];
    out_.add_edge(call.node);
    // Where computing is known to have hidden it, only the next call had to wait.
    if (call.awaited_from_us != HUGE_VALF)
      out_.nodes[call.node].exposed_wait_us = static_cast<float>(
          std::clamp<double>(call.start_us + call.wait_us - foreground_end_us_, 0, call.wait_us));
    return call.end_us();
  }

  /// The background call that ended just before this one began, if that looks like no accident.
  std::optional<size_t> take_followed(const PlacedCall& call) {
    const auto still_running = running_.upper_bound(call.start_us + rounding_us);
    if (still_running == running_.begin()) return std::nullopt;
    const auto [end_us, latest] = *std::prev(still_running);
    running_.erase(running_.begin(), still_running);
    const bool is_twin = std::abs(end_us - foreground_end_us_) <= rounding_us;
    const bool is_close = call.start_us - end_us <= rounding_us + 0.1 * (call.start_us - foreground_end_us_);
    return is_twin || is_close ? std::optional(latest) : std::nullopt;
  }

  /// Where a profile has only totals, work before a rank's first call shows only in those, and time between
  /// steps that were not captured back to back belongs to neither.
  void mend_first_gaps() {
    RankGraph& graph = out_.graph;
    for (size_t index = 0; index < out_.steps.size(); ++index) {
      const StepFrame* frame = frame_of(out_.frames, out_.steps[index].calls.step);
      if (frame == nullptr || frame->is_timed()) continue;
      float& gap_us = out_.nodes[gaps_[index].first_node].work_us;
      if (index > 0 && gap_us <= frame->between_calls_us + frame->communication_us) continue;
      const auto true_us =
          static_cast<float>(std::max(0.0, frame->between_calls_us - gaps_[index].sum_us + gap_us));
      (index == 0 ? graph.start_us : out_.steps[index].skipped_us) += gap_us - true_us;
      gap_us = true_us;
    }
  }

  GraphWriter& out_;
  std::vector<PlacedCall>& calls_;
  const IdleIndex& idle_;
  std::optional<uint32_t> step_;
  std::vector<Gaps> gaps_;  // By step.
  double now_us_ = 0;
  double waiting_from_us_ = -HUGE_VAL;     // The last call that waited for requests,
  double staying_until_us_ = -HUGE_VAL;    // and its end.
  double foreground_end_us_ = 0;           // When the rank last stopped for a call.
  std::multimap<double, size_t> running_;  // Background calls that no stop waits for, by end.
};

}  // namespace

RankGraph build_chain(GraphWriter writer, std::optional<std::vector<IdleRun>> idle) {
  writer.graph.form = idle ? RankGraph::Form::chain : RankGraph::Form::mixed_chain;
  const IdleIndex index(std::move(idle).value_or(std::vector<IdleRun>()), writer.frames);
  ChainBuilder builder(writer, index);
  writer.calls.empty() ? builder.add_steps_alone() : builder.add_calls();
  return std::move(writer).finish();
}

}  // namespace rankfold::graph
