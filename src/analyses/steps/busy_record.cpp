#include "analyses/steps/busy_record.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace rankfold {

void BusyRecord::add(std::span<const BusyTime> batch) {
  constexpr size_t rows_in_a_piece = 1 << 15;
  for (const BusyTime& busy : batch)
    compute_ns_[busy.device] += busy.activity == Activity::compute ? busy.end_ns - busy.start_ns : 0;
  newest_.insert(newest_.end(), batch.begin(), batch.end());
  if (newest_.size() >= rows_in_a_piece) close();
}

void BusyRecord::close() {
  if (!newest_.empty()) pieces_.push_back(spool_.store(pack(std::exchange(newest_, {}))));
}

std::vector<StepParts> BusyRecord::cut(const std::vector<Interval>& intervals) const {
  const int32_t device = std::max_element(compute_ns_.begin(), compute_ns_.end(), [](auto& a, auto& b) {
                           return a.second < b.second;
                         })->first;
  std::vector<size_t> by_end(intervals.size());
  std::iota(by_end.begin(), by_end.end(), 0);
  std::stable_sort(by_end.begin(), by_end.end(),
                   [&](size_t a, size_t b) { return intervals[a].end_ns < intervals[b].end_ns; });
  std::vector<std::array<int64_t, 4>> sums_ns(intervals.size());  // By activity.
  for (const Blob& piece : pieces_) {
    for (const BusyTime& busy : unpack<std::vector<BusyTime>>(piece.read())) {
      if (busy.device != device) continue;
      auto next = std::partition_point(by_end.begin(), by_end.end(),
                                       [&](size_t i) { return intervals[i].end_ns <= busy.start_ns; });
      for (; next != by_end.end() && intervals[*next].start_ns < busy.end_ns; ++next) {
        const Interval& interval = intervals[*next];
        sums_ns[*next].at(static_cast<size_t>(busy.activity)) +=
            std::min(busy.end_ns, interval.end_ns) - std::max(busy.start_ns, interval.start_ns);
      }
    }
  }
  std::vector<StepParts> parts;
  for (size_t index = 0; index < intervals.size(); ++index) {
    const auto [compute_ns, communication_ns, receive_ns, copy_ns] = sums_ns[index];
    parts.push_back({microseconds_of(compute_ns), microseconds_of(communication_ns),
                     microseconds_of(intervals[index].duration_ns() - compute_ns - communication_ns),
                     microseconds_of(copy_ns)});
  }
  return parts;
}

}  // namespace rankfold
