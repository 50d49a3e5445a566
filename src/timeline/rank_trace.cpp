#include "timeline/rank_trace.hpp"

#include <fmt/format.h>

#include <numeric>

#include "pipeline/rank_reading.hpp"
#include "study/public_paths.hpp"
#include "support/sorting.hpp"

namespace rankfold::timeline {
namespace {

enum LaneOrder : int { step_order, idle_order, message_order, device_order, host_order };

int64_t nanoseconds_of(double time_us) { return std::llround(std::clamp(time_us * 1e3, -4e18, 4e18)); }

/// Ascend's own tables have only microseconds.
Interval interval_of(const Message& message) {
  if (message.start_ns != 0) return {no_symbol, message.start_ns, message.end_ns};
  const int64_t start_ns = nanoseconds_of(message.start_us);
  return {no_symbol, start_ns, start_ns + nanoseconds_of(1e3 * message.elapsed_ms)};
}

std::string arguments_of(const Message& message, const Symbols& symbols) {
  std::string json = R"({"group":)" + json_quoted(symbols[message.group].value_or(""));
  if (std::isfinite(message.size_bytes)) json += fmt::format(R"(,"bytes":{})", message.size_bytes);
  if (message.peer >= 0) json += fmt::format(R"(,"peer":{})", message.peer);
  return json + '}';
}

/// A viewer drops a slice that overlaps another of its lane without lying within it, so such a one gets
/// another lane.
class NestingLanes {
 public:
  /// By start.
  std::string lane_for(const std::string& name, const KeptSpan& span) {
    std::vector<Stack>& stacks = stacks_[name];
    auto own =
        std::find_if(stacks.begin(), stacks.end(), [&](Stack& stack) { return try_push(stack, span); });
    if (own == stacks.end()) own = stacks.insert(own, Stack{{no_symbol, span.start_ns, span.end_ns}});
    return own == stacks.begin() ? name : fmt::format("{} ({})", name, own - stacks.begin() + 1);
  }

 private:
  using Stack = std::vector<Interval>;

  static bool try_push(Stack& stack, const KeptSpan& span) {
    while (!stack.empty() && stack.back().end_ns <= span.start_ns) stack.pop_back();
    // Of two that begin together, the outer may come second.
    auto place = stack.end();
    while (place != stack.begin() && std::prev(place)->start_ns == span.start_ns &&
           std::prev(place)->end_ns < span.end_ns)
      --place;
    if (place != stack.begin() && std::prev(place)->end_ns < span.end_ns) return false;
    stack.insert(place, {no_symbol, span.start_ns, span.end_ns});
    return true;
  }

  std::map<std::string, std::vector<Stack>> stacks_;
};

double nearest_jump_us(const std::map<int64_t, double>& jumps_us, int64_t own_ns) {
  if (jumps_us.empty()) return 0;
  auto nearest = jumps_us.lower_bound(own_ns);
  if (nearest == jumps_us.end() ||
      (nearest != jumps_us.begin() && own_ns - std::prev(nearest)->first < nearest->first - own_ns))
    --nearest;
  return nearest->second;
}

}  // namespace

double TraceClock::time_us(int64_t own_ns) const {
  // The difference first, since a double holds the time since 1970 only to a quarter of a microsecond.
  const double since_origin_us =
      static_cast<double>(own_ns - this->own_ns(origin_us, nearest_jump_us(jumps_us, own_ns))) / 1e3;
  // Eighths add up exactly in a viewer's doubles, so slices that touch do not overlap.
  return std::round(8 * since_origin_us / (1 + own.line.drift)) / 8;
}

int64_t TraceClock::own_ns(double reference_us, double jump_us) const {
  return nanoseconds_of(reference_us) + nanoseconds_of(own.line.offset_at(reference_us) + jump_us);
}

RankTrace::RankTrace(const Captures& captures, const Selection& selection, const Spool& spool, Issues& issues)
    : selection_(selection), events_(spool) {
  constexpr StreamSet rows{Stream::messages, Stream::steps, Stream::step_bounds, Stream::frequencies};
  const Capture& newest = *captures.back();
  read_cycles(captures, newest.has_spans ? rows.with(RankEvents::streams) : rows, symbols_, *this, issues);
  if (const DeferredRead read = newest.deferred_read()) read(RankEvents::streams, symbols_, events_, issues);
  events_.close(symbols_);
}

void RankTrace::add(std::span<const Message> batch) {
  for (const Message& message : batch) {
    const StepId step = step_id_of(symbols_[message.step]);
    if (!selection_.has(step) || !(message.start_us > 0 && message.elapsed_ms >= 0)) continue;
    messages_.push_back(message);
    cover(step, interval_of(message));
  }
}

void RankTrace::add(std::span<const StepBounds> batch) {
  for (const StepBounds& bounds : batch) {
    middles_ns_[bounds.step] = std::midpoint(bounds.start_ns, bounds.end_ns);
    if (selection_.has(bounds.step))
      cover(bounds.step, own_steps_[bounds.step] = {no_symbol, bounds.start_ns, bounds.end_ns});
  }
}

void RankTrace::add(std::span<const Sample> batch) {
  frequencies_.insert(frequencies_.end(), batch.begin(), batch.end());
}

void RankTrace::discard(Stream stream) {
  if (stream == Stream::messages) messages_.clear();
  if (stream == Stream::frequencies) frequencies_.clear();
  if (stream == Stream::step_bounds) reaches_ = own_steps_ = {};
  events_.discard(stream);
}

std::map<int64_t, double> RankTrace::placed(const std::map<StepId, double>& jumps_us) const {
  std::map<int64_t, double> by_middle_us;
  for (const auto& [step, middle_ns] : middles_ns_) {
    // A step that was set aside has no row, and goes with its neighbours.
    if (jumps_us.contains(step)) by_middle_us[middle_ns] = jumps_us.at(step);
  }
  return by_middle_us;
}

void RankTrace::cover(StepId step, const Interval& interval) {
  Interval& reach = reaches_.try_emplace(step, interval).first->second;
  reach = {no_symbol, std::min(reach.start_ns, interval.start_ns), std::max(reach.end_ns, interval.end_ns)};
}

std::optional<int64_t> RankTrace::start_ns() const {
  if (own_steps_.empty() && messages_.empty()) return std::nullopt;
  int64_t first_ns = INT64_MAX;
  for (const auto& [step, reach] : reaches_) first_ns = std::min(first_ns, reach.start_ns);
  return first_ns;
}

std::vector<Interval> RankTrace::windows() const {
  if (selection_.steps.empty()) return {{no_symbol, 0, INT64_MAX}};
  std::vector<Interval> reaches;
  reaches.reserve(reaches_.size());
  for (const auto& [step, reach] : reaches_) reaches.push_back(reach);
  // Later steps come first on a clock that was set back.
  sort_by(reaches, [](auto& own) { return own.start_ns; });
  std::vector<Interval> windows;
  for (const Interval& reach : reaches) {
    if (windows.empty() || reach.start_ns > windows.back().end_ns) windows.push_back(reach);
    windows.back().end_ns = std::max(windows.back().end_ns, reach.end_ns);
  }
  return windows;
}

void RankTrace::write_spans(Rank rank, const TraceClock& clock, ChromeTrace& trace) const {
  for (const auto& [step, own] : own_steps_) {
    trace.add_slice(rank, trace.lane(rank, "steps", step_order), "step",
                    step == unmarked_step ? R"("capture")" : fmt::format(R"("step {}")", step),
                    clock.time_us(own.start_ns), clock.time_us(own.end_ns));
  }
  std::map<Symbol, std::string> names = events_.names();
  for (auto& [symbol, name] : names) name = json_quoted(without_home(name));
  for (const Interval& window : windows()) {
    const auto time_us = [&](int64_t own_ns) {
      return clock.time_us(std::clamp(own_ns, window.start_ns, window.end_ns));
    };
    NestingLanes lanes;
    events_.spans.for_each_in(window, [&](const KeptSpan& span) {
      trace.add_slice(rank,
                      trace.lane(rank, lanes.lane_for(events_.lane_of(span), span),
                                 span.track.is_host() ? host_order : device_order),
                      name_of(span.category), names.at(span.name), time_us(span.start_ns),
                      time_us(span.end_ns));
    });
    events_.idle_times.for_each_in(window, [&](const IdleTime& idle) {
      trace.add_slice(rank, trace.lane(rank, "idle for", idle_order), "idle",
                      json_quoted(name_of(idle.cause)), time_us(idle.start_ns), time_us(idle.end_ns));
    });
    for (const auto& [time_ns, mhz] : frequencies_) {
      if (time_ns >= window.start_ns && time_ns <= window.end_ns)
        trace.add_counter(rank, "frequency (MHz)", time_us(time_ns), mhz);
    }
  }
}

std::vector<MessageSlice> RankTrace::write_messages(Rank rank, const TraceClock& clock, ChromeTrace& trace,
                                                    Shuffle& by_group) {
  sort_by(messages_, &Message::start_us);
  CallList calls(symbols_);
  std::vector<MessageSlice> slices;
  std::vector<double> lane_ends_us;   // Slices of one lane must not overlap.
  std::map<double, int64_t> changes;  // Of the number that are open.
  for (const Message& message : messages_) {
    calls.add(message);
    const Interval own = interval_of(message);
    const double start_us = clock.time_us(own.start_ns);
    const double end_us = clock.time_us(own.end_ns);
    auto free = std::find_if(lane_ends_us.begin(), lane_ends_us.end(),
                             [&](double at_us) { return at_us <= start_us; });
    if (free == lane_ends_us.end()) free = lane_ends_us.insert(free, 0);
    *free = end_us;
    const int lane =
        trace.lane(rank, fmt::format("messages {}", free - lane_ends_us.begin() + 1), message_order);
    trace.add_slice(rank, lane, "message", json_quoted(symbols_[message.name].value_or("")), start_us, end_us,
                    arguments_of(message, symbols_));
    slices.push_back({message.start_us, start_us, end_us, lane});
    ++changes[start_us];
    --changes[end_us];
  }
  int64_t open_count = 0;
  for (const auto& [time_us, change] : changes)
    trace.add_counter(rank, "open messages", time_us, static_cast<double>(open_count += change));
  calls.move_to(by_group, rank);
  return slices;
}

}  // namespace rankfold::timeline
