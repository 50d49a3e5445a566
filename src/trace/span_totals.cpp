#include "trace/span_totals.hpp"

#include "model/batcher.hpp"

namespace rankfold {

SpanTotals::SpanTotals(const RowRequest& request, const StepRanges& ranges)
    : sink_(request.sink), ranges_(ranges), is_wanted_(request.streams.has(Stream::span_totals)) {}

void SpanTotals::open_sum(StepRanges::Index step, SpanKind kind, Symbol name) {
  if (std::exchange(step_, step) != step) close_step();
  const size_t key = key_of(kind, name);
  if (key >= places_.size()) places_.resize(2 * key);
  sums_.push_back({0, 0, ranges_.empty() ? unmarked_step : as_step_id(ranges_[step].number), name, kind});
  places_[key] = static_cast<uint32_t>(sums_.size());
}

void SpanTotals::close_step() {
  for (const SpanTotal& sum : sums_) {
    closed_.add(sum, spool_);
    places_[key_of(sum.kind, sum.name)] = 0;
  }
  sums_.clear();
}

void SpanTotals::deliver() {
  close_step();
  closed_.close(spool_);
  Batcher<SpanTotal> rows(sink_);
  closed_.for_each([&](const SpanTotal& sum) { rows.add(sum); });
  rows.flush();
}

}  // namespace rankfold
