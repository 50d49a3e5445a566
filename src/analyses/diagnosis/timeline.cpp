#include "analyses/diagnosis/timeline.hpp"

#include <algorithm>
#include <numeric>

namespace rankfold::diagnosis {
namespace {

struct PlacedCall : MatchedCall {
  uint32_t channel;
};

/// Tells the calls that block a rank from those that run behind its back, and what each one follows.
class Sequencer {
 public:
  Sequencer(const std::vector<PlacedCall>& calls, std::vector<Event>& events)
      : calls_(calls), events_(events), foreground_end_us_(calls.front().start_us) {}

  void place(size_t index) {
    constexpr double rounding_us = 2;
    const PlacedCall& call = calls_[index];
    Event& event = events_[index];
    event.is_background =
        index + 1 < calls_.size() &&
        calls_[index + 1].start_us < call.end_us() - std::max(rounding_us, 0.1 * call.duration_us);
    event.exposed_wait_us = event.is_background ? 0 : call.wait_us;

    double ready_us = foreground_end_us_;
    if (const auto awaited = take_awaited(index, rounding_us)) {
      const PlacedCall& earlier = calls_[*awaited];
      event.follows_back = static_cast<uint16_t>(index - *awaited);
      ready_us = std::max(ready_us, earlier.end_us());
      const double exposed_us = earlier.start_us + earlier.wait_us - foreground_end_us_;
      events_[*awaited].exposed_wait_us =
          static_cast<float>(std::clamp<double>(exposed_us, 0, earlier.wait_us));
    }
    event.gap_us = static_cast<float>(call.start_us - ready_us);
    if (event.is_background) {
      running_.push_back(index);
    } else {
      foreground_end_us_ = call.end_us();
    }
  }

 private:
  /// The background call that ended just before this one began, if that looks like no accident.
  std::optional<size_t> take_awaited(size_t index, double rounding_us) {
    const PlacedCall& call = calls_[index];
    std::optional<size_t> latest;
    std::erase_if(running_, [&](size_t other) {
      if (index - other > UINT16_MAX) return true;
      if (calls_[other].end_us() > call.start_us + rounding_us) return false;
      if (!latest || calls_[other].end_us() > calls_[*latest].end_us()) latest = other;
      return true;
    });
    if (!latest) return std::nullopt;
    const PlacedCall& earlier = calls_[*latest];
    const bool is_twin = std::abs(earlier.end_us() - foreground_end_us_) <= rounding_us;
    const bool is_close =
        call.start_us - earlier.end_us() <= rounding_us + 0.1 * (call.start_us - foreground_end_us_);
    return is_twin || is_close ? latest : std::nullopt;
  }

  const std::vector<PlacedCall>& calls_;
  std::vector<Event>& events_;
  double foreground_end_us_;
  std::vector<size_t> running_;
};

}  // namespace

Timeline::Timeline(std::vector<ChannelCalls> parts) : rank(parts.front().rank) {
  std::vector<PlacedCall> calls;
  const auto by_start = [](const PlacedCall& a, const PlacedCall& b) { return a.start_us < b.start_us; };
  for (ChannelCalls& part : parts) {
    const auto merged = static_cast<ptrdiff_t>(calls.size());
    for (const MatchedCall& call : part.calls)
      calls.push_back({call, static_cast<uint32_t>(channels.size())});
    if (!std::is_sorted(calls.begin() + merged, calls.end(), by_start))
      std::stable_sort(calls.begin() + merged, calls.end(), by_start);
    std::inplace_merge(calls.begin(), calls.begin() + merged, calls.end(), by_start);
    channels.push_back(std::move(part.channel));
  }

  events.resize(calls.size());
  Sequencer sequencer(calls, events);
  std::map<StepId, uint32_t> step_indexes;
  bool has_background = false;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    const PlacedCall& call = calls[index];
    const auto [entry, is_new] = step_indexes.try_emplace(call.step, static_cast<uint32_t>(steps.size()));
    Event& event = events[index];
    event = {.duration_us = call.duration_us,
             .wait_us = call.wait_us,
             .meeting = call.meeting,
             .partner = call.partner,
             .channel = call.channel,
             .step = entry->second,
             .role = call.role,
             .lacks_member = call.lacks_member};
    sequencer.place(index);

    if (is_new)
      steps.push_back({rank, call.step, call.start_us, call.end_us(), event.gap_us, 0, 0, index, index});
    StepCalls& step = steps[event.step];
    step.last_end_us = std::max(step.last_end_us, call.end_us());
    ++step.call_count;
    step.unmatched_count += call.role == Role::unmatched ? 1 : 0;
    has_background = has_background || event.is_background;
    if (index > 0 && !is_new && calls[index - 1].channel == call.channel &&
        channels[call.channel].is_collective) {
      step.hideable_us +=
          std::max(0.0F, std::min(event.gap_us, calls[index - 1].duration_us - calls[index - 1].wait_us));
    }
    if (event.is_background) continue;
    step.gaps_us += std::max(0.0F, event.gap_us);
    if (event.gap_us > step.longest_gap_us) {
      step.longest_gap_us = event.gap_us;
      step.longest_gap_event = index;
    }
  }

  for (StepCalls& step : steps) step.hideable_us = has_background ? 0 : step.hideable_us;

  std::vector<uint32_t> order(calls.size());
  std::iota(order.begin(), order.end(), 0);
  const auto by_resolution = [&](uint32_t a, uint32_t b) {
    return calls[a].start_us + calls[a].wait_us < calls[b].start_us + calls[b].wait_us;
  };
  if (!std::is_sorted(order.begin(), order.end(), by_resolution))
    std::stable_sort(order.begin(), order.end(), by_resolution);
  for (uint32_t place = 0; place < order.size(); ++place) events[order[place]].resolution_order = place;
}

}  // namespace rankfold::diagnosis
