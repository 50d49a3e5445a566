#include "analysis/rank_events.hpp"

#include <fmt/format.h>

namespace rankfold {

std::string_view name_of(Category category) {
  static constexpr auto names =
      std::to_array<std::string_view>({"kernel", "communication", "copy", "runtime", "runtime", "runtime",
                                       "operator", "frame", "range", "step"});
  return names.at(static_cast<size_t>(category));
}

void RankEvents::add(std::span<const Span> batch) {
  std::optional<uint32_t> last_thread;
  for (const Span& span : batch) {
    if (span.name >= is_used_.size()) is_used_.resize(2 * size_t{span.name} + 1);
    is_used_[span.name] = 1;
    if (span.track.is_host() && std::exchange(last_thread, span.track.id) != span.track.id)
      thread_numbers_.try_emplace(span.track.id, thread_numbers_.size() + 1);
    spans.add({span.start_ns, span.end_ns, span.name, span.track, span.category}, spool_);
  }
}

void RankEvents::add(std::span<const BusyTime> batch) {
  for (const BusyTime& busy : batch) busy_times.add(busy, spool_);
}

void RankEvents::add(std::span<const IdleTime> batch) {
  for (const IdleTime& idle : batch) idle_times.add(idle, spool_);
}

void RankEvents::discard(Stream stream) {
  if (span_streams.has(stream)) spans = {};
  if (stream == Stream::busy_times) busy_times = {};
  if (stream == Stream::idle_times) idle_times = {};
}

void RankEvents::close(const Symbols& symbols) {
  spans.close(spool_);
  busy_times.close(spool_);
  idle_times.close(spool_);
  std::map<Symbol, std::string> names;
  for (Symbol symbol = 0; symbol < is_used_.size(); ++symbol) {
    if (is_used_[symbol] != 0) names[symbol] = symbols[symbol].value_or("");
  }
  names_ = spool_.store(pack(names));
}

std::map<Symbol, std::string> RankEvents::names() const {
  return unpack<std::map<Symbol, std::string>>(names_.read());
}

std::string RankEvents::lane_of(const KeptSpan& span) const {
  const Track& track = span.track;
  if (track.is_host())
    return fmt::format("thread {}{}", thread_numbers_.at(track.id),
                       span.category == Category::frame           ? ", frames"
                       : span.category == Category::communication ? ", communication"
                                                                  : "");
  // Some profilers name no stream.
  return fmt::format(
      "device{}, {}", track.device < 0 ? "" : fmt::format(" {}", track.device),
      span.category == Category::communication ? "communication" : fmt::format("stream {}", track.id + 1));
}

}  // namespace rankfold
