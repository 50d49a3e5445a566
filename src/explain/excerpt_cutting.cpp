#include "explain/excerpt_cutting.hpp"

#include <numeric>

#include "support/collector.hpp"
#include "support/short_text.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

/// Between a rank's own nanoseconds and microseconds after the window's start.
class WindowClock {
 public:
  explicit WindowClock(const CutRequest& request)
      : length_us(request.end_us - request.start_us),
        own{no_symbol, own_ns(request, request.start_us), own_ns(request, request.end_us)},
        us_per_ns_(1e-3 / (1 + request.clock.line.drift)) {}

  [[nodiscard]] double time_us(int64_t time_ns) const {
    return std::clamp(static_cast<double>(time_ns - own.start_ns) * us_per_ns_, 0.0, length_us);
  }

  double length_us;
  Interval own;

 private:
  static int64_t own_ns(const CutRequest& request, double time_us) {
    return std::llround(
        std::clamp(1e3 * (time_us + request.clock.line.offset_at(time_us) + request.jump_us), -4e18, 4e18));
  }

  double us_per_ns_;
};

struct Stretch {
  double start_us;
  double end_us;
  Cause cause;
};

/// The parts of the times that the rank's calls spent waiting, by start and without overlap.
std::vector<Stretch> waits_of(const std::vector<ExcerptSpan>& calls) {
  std::vector<Stretch> waits;
  for (const ExcerptSpan& call : calls) {
    if (!(call.wait_us > 0)) continue;
    if (waits.empty() || call.start_us > waits.back().end_us)
      waits.push_back({call.start_us, call.start_us, Cause::wait});
    waits.back().end_us = std::max(waits.back().end_us, call.start_us + call.wait_us);
  }
  return waits;
}

int32_t busiest_device_in(const RankEvents& events, const Interval& window) {
  std::map<int32_t, double> compute_ns;
  events.busy_times.for_each_in(window, [&](const BusyTime& busy) {
    compute_ns[busy.device] +=
        busy.activity == Activity::compute ? static_cast<double>(busy.end_ns - busy.start_ns) : 0;
  });
  return compute_ns.empty() ? 0
                            : std::max_element(compute_ns.begin(), compute_ns.end(), [](auto& a, auto& b) {
                                return a.second < b.second;
                              })->first;
}

std::vector<Stretch> causes_in(const RankEvents& events, const CutRequest& request,
                               const WindowClock& clock) {
  const std::vector<Stretch> waits = waits_of(request.calls);
  const bool is_matched = std::any_of(request.calls.begin(), request.calls.end(),
                                      [](auto& call) { return is_known(call.wait_us); });
  std::vector<Stretch> all;
  const auto add_communication = [&](double start_us, double end_us) {
    const Cause rest = is_matched ? Cause::transfer : Cause::communication;
    auto wait = std::partition_point(waits.begin(), waits.end(),
                                     [&](const Stretch& own) { return own.end_us <= start_us; });
    for (; wait != waits.end() && wait->start_us < end_us; start_us = (wait++)->end_us) {
      all.push_back({start_us, wait->start_us, rest});
      all.push_back({std::max(start_us, wait->start_us), std::min(end_us, wait->end_us), Cause::wait});
    }
    all.push_back({start_us, end_us, rest});
  };
  const int32_t device = busiest_device_in(events, clock.own);
  events.busy_times.for_each_in(clock.own, [&](const BusyTime& busy) {
    if (busy.device != device || busy.activity == Activity::memory) return;
    const Stretch own{clock.time_us(busy.start_ns), clock.time_us(busy.end_ns), Cause::compute};
    busy.activity == Activity::compute ? all.push_back(own) : add_communication(own.start_us, own.end_us);
  });
  events.idle_times.for_each_in(clock.own, [&](const IdleTime& idle) {
    all.push_back({clock.time_us(idle.start_ns), clock.time_us(idle.end_ns), idle.cause});
  });
  double covered_us = 0;
  for (const ExcerptSpan& call :
       events.busy_times.empty() ? std::span(request.calls) : std::span<const ExcerptSpan>()) {
    add_communication(std::max(covered_us, call.start_us), call.end_us());
    covered_us = std::max(covered_us, call.end_us());
  }
  std::erase_if(all, [](const Stretch& own) { return own.end_us <= own.start_us; });
  sort_items(all, [](const Stretch& a, const Stretch& b) {
    return std::tie(a.start_us, a.cause) < std::tie(b.start_us, b.cause);
  });
  return all;
}

/// Equal parts of the window, each with the cause that fills most of it.
std::vector<Stretch> coarsened(const std::vector<Stretch>& all, double length_us, size_t count) {
  const double part_us = length_us / static_cast<double>(count);
  std::vector<ByCause<double>> parts(count);
  for (const Stretch& own : all) {
    for (auto part = static_cast<size_t>(own.start_us / part_us); part < count; ++part) {
      const double from_us = static_cast<double>(part) * part_us;
      if (from_us >= own.end_us) break;
      parts[part][own.cause] += std::min(own.end_us, from_us + part_us) - std::max(own.start_us, from_us);
    }
  }
  std::vector<Stretch> kept;
  for (size_t part = 0; part < count; ++part) {
    const auto& times_us = parts[part].values;
    const auto* most = std::max_element(times_us.begin(), times_us.end());
    if (*most > 0)
      kept.push_back({static_cast<double>(part) * part_us, static_cast<double>(part + 1) * part_us,
                      static_cast<Cause>(most - times_us.begin())});
  }
  return kept;
}

std::vector<ExcerptSpan> budget_of(const RankEvents& events, const CutRequest& request,
                                   const WindowClock& clock) {
  std::vector<Stretch> all = causes_in(events, request, clock);
  if (all.size() > request.most_spans / 4) all = coarsened(all, clock.length_us, request.most_spans / 4);
  std::vector<ExcerptSpan> spans;
  for (const Stretch& own : all) {
    constexpr double rounding_us = 0.01;
    if (spans.empty() || spans.back().kind != name_of(own.cause) ||
        own.start_us > spans.back().end_us() + rounding_us)
      spans.push_back({"budget", std::string(name_of(own.cause)), "", own.start_us});
    spans.back().duration_us = own.end_us - spans.back().start_us;
  }
  return spans;
}

/// Leaves the `count` of most merit, in their order. Returns false if that was all of them.
template <class Item>
bool keep_best(std::vector<Item>& items, size_t count, const auto& merit_of) {
  if (items.size() <= count) return false;
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::nth_element(order.begin(), order.begin() + static_cast<ptrdiff_t>(count), order.end(),
                   [&](size_t a, size_t b) {
                     return std::pair(merit_of(items[b]), a) < std::pair(merit_of(items[a]), b);
                   });
  order.resize(count);
  sort_items(order);
  std::vector<Item> kept;
  kept.reserve(count);
  for (const size_t index : order) kept.push_back(std::move(items[index]));
  items = std::move(kept);
  return true;
}

}  // namespace

std::vector<ExcerptSpan> cut_calls(const graph::RankGraph& own, const CutRequest& request, const Job& job) {
  std::map<uint32_t, std::string> roles;  // By the hash of a group's name.
  for (const Channel& channel : own.channels) roles[channel.group_hash];
  for (const auto& [name, group] : job.groups) {
    const auto role = roles.find(short_text::hash(name));
    if (role != roles.end() && !group.role.empty() && group.role != "undefined")
      role->second = " in " + group.role;
  }
  const double length_us = request.end_us - request.start_us;
  std::vector<ExcerptSpan> calls;
  for (const graph::Node& call : own.nodes) {
    const double start_us =
        request.clock.reference_time_us(own.steps[call.step].start_us + call.start_us) - request.start_us;
    const double duration_us = call.wait_us + call.rest_us;
    if (!call.is_call || own.channels.empty() || start_us >= length_us || start_us + duration_us <= 0)
      continue;
    const auto cut_us = [&](double after_us) { return std::clamp(start_us + after_us, 0.0, length_us); };
    const Channel& channel = own.channels[call.channel];
    const bool is_held_up = call.role == Role::waiter && call.exposed_wait_us > 0 && cut_us(call.wait_us) > 0;
    calls.push_back({"calls", "call",
                     (channel.is_collective ? "collective" : "send or receive") + roles[channel.group_hash],
                     cut_us(0), cut_us(duration_us) - cut_us(0),
                     call.role == Role::unmatched ? unknown : cut_us(call.wait_us) - cut_us(0),
                     is_held_up ? std::optional(call.partner) : std::nullopt});
  }
  return calls;
}

Cut cut_events(const RankEvents& events, const CutRequest& request) {
  const WindowClock clock(request);
  Cut cut{budget_of(events, request, clock)};
  std::vector<ExcerptSpan> calls = request.calls;
  keep_best(calls, request.most_spans / 4, [](const ExcerptSpan& call) { return call.duration_us; });
  append(cut.spans, std::move(calls));
  if (events.spans.empty()) return cut;

  std::map<Symbol, std::string> names = events.names();
  std::vector<uint8_t> is_located(names.empty() ? 0 : names.rbegin()->first + 1);  // By symbol.
  for (auto& [symbol, name] : names) {
    name = as_utf8(name.substr(0, most_excerpt_name_bytes));
    is_located[symbol] = request.locations.contains(name) ? 1 : 0;
  }
  const auto duration_us = [&](const KeptSpan& span) {
    return clock.time_us(span.end_ns) - clock.time_us(span.start_ns);
  };
  const auto merit_of = [&](const KeptSpan& span) {
    return std::pair(is_located[span.name], duration_us(span));
  };
  const size_t count = request.most_spans - cut.spans.size();
  std::vector<KeptSpan> spans;
  bool is_thinned = false;
  events.spans.for_each_in(clock.own, [&](const KeptSpan& span) {
    spans.push_back(span);
    if (spans.size() > 8 * count) is_thinned = keep_best(spans, count, merit_of);
  });
  is_thinned = keep_best(spans, count, merit_of) || is_thinned;
  cut.spans.reserve(cut.spans.size() + spans.size());
  for (const KeptSpan& span : spans) {
    cut.spans.push_back({events.lane_of(span), std::string(name_of(span.category)), names.at(span.name),
                         clock.time_us(span.start_ns), duration_us(span)});
    if (is_thinned && is_located[span.name] == 0)
      cut.shortest_us = std::fmin(cut.shortest_us, duration_us(span));
  }
  return cut;
}

}  // namespace rankfold::diagnosis
