#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "model/events.hpp"
#include "support/sorting.hpp"

namespace rankfold {

/// Cuts things with a start and an end at the boundaries of steps, which may come in any order. For one
/// thread.
class IntervalIndex {
 public:
  /// `intervals` must outlive this.
  explicit IntervalIndex(const std::vector<Interval>& intervals)
      : intervals_(intervals), by_end_(intervals.size()) {
    std::iota(by_end_.begin(), by_end_.end(), 0);
    sort_by(by_end_, [&](size_t own) { return intervals[own].end_ns; });
  }

  /// Calls `visit(index, part)` for each interval that `whole` overlaps.
  template <class Timed>
  void for_each_part(const Timed& whole, const auto& visit) const {
    const auto is_before = [&](size_t index) { return intervals_[index].end_ns <= whole.start_ns; };
    auto next = by_end_.begin() + last_first_;
    if (next == by_end_.end() || is_before(*next) || (next != by_end_.begin() && !is_before(next[-1])))
      next = std::partition_point(by_end_.begin(), by_end_.end(), is_before);
    last_first_ = next - by_end_.begin();
    for (; next != by_end_.end() && intervals_[*next].start_ns < whole.end_ns; ++next) {
      Timed part = whole;
      part.start_ns = std::max(whole.start_ns, intervals_[*next].start_ns);
      part.end_ns = std::min(whole.end_ns, intervals_[*next].end_ns);
      visit(*next, part);
    }
  }

 private:
  const std::vector<Interval>& intervals_;
  std::vector<size_t> by_end_;
  mutable ptrdiff_t last_first_ = 0;  // Things mostly come in order.
};

}  // namespace rankfold
