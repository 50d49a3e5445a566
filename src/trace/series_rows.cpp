#include "trace/series_rows.hpp"

#include "support/sorting.hpp"
#include "trace/latencies.hpp"

namespace rankfold {

void SeriesRows::add(const Work& work) {
  constexpr size_t most_runs = 48;
  // One that starts early and spins would seem to meet, if the one before it does.
  int64_t& end_ns = ends_ns_.at(work.stream);
  const int64_t length_ns = work.end_ns - std::clamp(end_ns, work.start_ns, work.end_ns);
  end_ns = std::max(end_ns, work.end_ns);
  if (KernelSeries* last = std::exchange(last_, nullptr);
      last != nullptr && work.activity == Activity::communication)
    ++last->leading_count;
  if (work.activity != Activity::compute || work.name == no_symbol ||
      !request_.streams.has(Stream::kernel_series))
    return;
  KernelSeries& series = series_[work.name * Work::stream_count + work.stream];
  last_ = &series;
  ++series.count;
  series.time_ns = std::min(series.time_ns + length_ns, INT64_MAX / 4);
  if (series.runs.size() == most_runs) return;
  const int64_t own_end_ns = origin_ns_ + work.end_ns;
  const bool was_queued =
      !series.runs.empty() && own_end_ns - length_ns - series.runs.back().end_ns < latencies::reaction_ns;
  series.runs.push_back({own_end_ns, length_ns, was_queued});
}

void SeriesRows::deliver() {
  constexpr size_t most_series = 64;
  std::vector<std::pair<int64_t, size_t>> order;
  order.reserve(series_.size());
  for (const auto& [key, series] : series_) order.emplace_back(-series.time_ns, key);
  sort_items(order);
  for (const auto& [time_ns, key] : std::span(order).first(std::min(order.size(), most_series))) {
    series_[key].name = request_.symbols[key / Work::stream_count].value_or("");
    request_.sink.consume_one(series_[key]);
  }
}

}  // namespace rankfold
