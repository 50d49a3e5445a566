#pragma once

#include <vector>

#include "model/spooled_rows.hpp"
#include "trace/row_request.hpp"
#include "trace/step_ranges.hpp"

namespace rankfold {

/// Sums spans by name, one step at a time. Only deliver() touches the request's sink.
class SpanTotals {
 public:
  SpanTotals(const RowRequest& request, const StepRanges& ranges);

  /// Time outside the steps is left out.
  void add(StepRanges::Index step, SpanKind kind, Symbol name, uint32_t call_count, int64_t time_ns,
           float block_count = 0) {
    if (!is_wanted_ || name == no_symbol || (step == StepRanges::none && !ranges_.empty())) return;
    const size_t key = key_of(kind, name);
    if (step != step_ || key >= places_.size() || places_[key] == 0) open_sum(step, kind, name);
    SpanTotal& sum = sums_[places_[key] - 1];
    sum.time_ns = std::min(sum.time_ns + time_ns, INT64_MAX / 4);  // Damaged lengths must not overflow it.
    sum.call_count += call_count;
    sum.block_count += block_count;
  }
  void deliver();

 private:
  static size_t key_of(SpanKind kind, Symbol name) {
    return span_kind_names.size() * size_t{name} + static_cast<size_t>(kind);
  }
  void open_sum(StepRanges::Index step, SpanKind kind, Symbol name);
  void close_step();

  BatchSink& sink_;
  const StepRanges& ranges_;
  bool is_wanted_;
  Spool spool_{size_t{4} << 20};
  SpooledRows<SpanTotal> closed_;
  StepRanges::Index step_ = StepRanges::none;
  std::vector<SpanTotal> sums_;
  std::vector<uint32_t> places_;  // By name and kind: one more than the index of its sum.
};

}  // namespace rankfold
