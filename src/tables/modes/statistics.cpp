#include "tables/modes/statistics.hpp"

#include <algorithm>
#include <bit>

#include "support/sorting.hpp"

namespace rankfold::modes {
namespace {

/// Narrows down the duration that has `position` smaller ones.
class Selection {
 public:
  Selection(uint64_t position, int64_t least, int64_t greatest)
      : position_(position), low_(least), high_(greatest) {
    choose_bins();
  }

  [[nodiscard]] bool is_done() const { return low_ == high_; }
  [[nodiscard]] int64_t value() const { return low_; }

  void count(std::span<const int64_t> durations) {
    if (is_done()) return;
    for (const int64_t duration : durations) {
      if (duration >= low_ && duration <= high_) ++bins_[offset_of(duration) >> shift_];
    }
  }

  void narrow() {
    if (is_done()) return;
    uint64_t bin = 0;
    for (; position_ >= bins_[bin]; ++bin) position_ -= bins_[bin];
    low_ += static_cast<int64_t>(bin << shift_);
    high_ = low_ + static_cast<int64_t>(std::min(offset_of(high_), (uint64_t{1} << shift_) - 1));
    choose_bins();
  }

 private:
  static constexpr unsigned bin_bits = 14;
  [[nodiscard]] uint64_t offset_of(int64_t duration) const {
    return static_cast<uint64_t>(duration) - static_cast<uint64_t>(low_);
  }
  void choose_bins() {
    shift_ = std::max<unsigned>(std::bit_width(offset_of(high_)), bin_bits) - bin_bits;
    bins_.assign(size_t{1} << bin_bits, 0);
  }

  uint64_t position_;
  int64_t low_;
  int64_t high_;
  unsigned shift_ = 0;
  std::vector<uint64_t> bins_;
};

using Positions = std::array<uint64_t, 6>;
using Picked = std::array<int64_t, 6>;

Picked pick_by_histograms(FunctionRef<void(DurationVisitor)> for_each_part, const Positions& positions,
                          int64_t least, int64_t greatest) {
  std::vector<Selection> selections;
  for (const uint64_t position : positions) selections.emplace_back(position, least, greatest);
  while (!std::all_of(selections.begin(), selections.end(), std::mem_fn(&Selection::is_done))) {
    for_each_part([&](std::span<const int64_t> part) {
      for (Selection& selection : selections) selection.count(part);
    });
    for (Selection& selection : selections) selection.narrow();
  }
  Picked picked{};
  std::transform(selections.begin(), selections.end(), picked.begin(), std::mem_fn(&Selection::value));
  return picked;
}

/// std::nth_element, after some partitions without branches, half of which would be mispredicted.
void put_in_place(Durations::iterator first, Durations::iterator place, Durations::iterator last) {
  for (int round = 0; round < 32 && last - first > 32; ++round) {
    const auto [low, high] = std::minmax(*first, *(last - 1));
    const int64_t pivot = std::clamp(first[(last - first) / 2], low, high);
    auto boundary = first;
    for (auto next = first; next != last; ++next) {
      const int64_t duration = std::exchange(*next, *boundary);
      *boundary = duration;
      boundary += duration < pivot ? 1 : 0;
    }
    if (boundary == first) break;
    (place < boundary ? last : first) = boundary;
  }
  std::nth_element(first, place, last);
}

Picked pick_in_memory(Durations all, const Positions& positions) {
  Picked picked{};
  auto settled = all.begin();  // Whatever stands before it is smaller, and was picked if it was wanted.
  for (size_t index = 0; index < positions.size(); ++index) {
    const auto place = all.begin() + static_cast<ptrdiff_t>(positions.at(index));
    if (place == settled) std::iter_swap(place, std::min_element(place, all.end()));
    if (place > settled) put_in_place(settled, place, all.end());
    settled = std::max(settled, place + 1);
    picked.at(index) = *place;
  }
  return picked;
}

}  // namespace

Statistics describe(FunctionRef<void(DurationVisitor)> for_each_part, size_t most_held) {
  uint64_t count = 0;
  __int128 sum = 0;
  int64_t least = INT64_MAX;
  int64_t greatest = INT64_MIN;
  for_each_part([&](std::span<const int64_t> part) {
    count += part.size();
    for (const int64_t duration : part) {
      sum += duration;
      least = std::min(least, duration);
      greatest = std::max(greatest, duration);
    }
  });
  if (count == 0) return {};
  const double mean = static_cast<double>(sum) / static_cast<double>(count);
  double squares = 0;
  Durations all;
  all.reserve(count <= most_held ? count : 0);
  for_each_part([&](std::span<const int64_t> part) {
    for (const int64_t duration : part)
      squares += (static_cast<double>(duration) - mean) * (static_cast<double>(duration) - mean);
    if (count <= most_held) all.insert(all.end(), part.begin(), part.end());
  });

  Positions positions{};
  for (size_t quarter = 1; quarter <= 3; ++quarter) {
    positions.at(2 * quarter - 2) = (count - 1) * quarter / 4;
    positions.at(2 * quarter - 1) = ((count - 1) * quarter + 3) / 4;
  }
  const Picked picked = count <= most_held ? pick_in_memory(std::move(all), positions)
                                           : pick_by_histograms(for_each_part, positions, least, greatest);
  const auto quartile = [&](size_t quarter) {
    const auto below = static_cast<double>(picked.at(2 * quarter - 2));
    return below + (static_cast<double>(picked.at(2 * quarter - 1)) - below) *
                       static_cast<double>((count - 1) * quarter % 4) / 4;
  };
  return {static_cast<double>(count),
          mean,
          count > 1 ? std::sqrt(squares / static_cast<double>(count - 1)) : unknown,
          static_cast<double>(least),
          quartile(1),
          quartile(2),
          quartile(3),
          static_cast<double>(greatest),
          static_cast<double>(sum)};
}

Statistics describe(const Durations& durations) {
  return describe([&](DurationVisitor visit) { visit(durations); });
}

void add_statistics(RowSink& rows, std::initializer_list<Value> before, const Statistics& statistics,
                    std::initializer_list<Value> after) {
  std::vector<Value> row(before);
  row.insert(row.end(), {statistics.count, statistics.mean_ns, statistics.deviation_ns, statistics.least_ns,
                         statistics.first_quartile_ns, statistics.median_ns, statistics.third_quartile_ns,
                         statistics.greatest_ns, statistics.sum_ns});
  row.insert(row.end(), after);
  rows.add_row(row);
}

Distributions::Result Distributions::combine(const RunContext& run) {
  std::vector<Shuffle::Bucket> keys = parts_.shuffle_by_key(run.processes);
  Result own(keys.size());
  run.workers.for_each(keys.size(), [&](size_t index) {
    const Shuffle::Bucket bucket = std::move(keys[index]);
    const auto for_each_part = [&](DurationVisitor visit) {
      for (const Shuffle::Record& record : bucket.records) visit(unpack<Durations>(record.bytes.read()));
    };
    own[index] = {unpack<Key>(bucket.key), describe(for_each_part)};
  });
  Result all = concatenate(run.processes, std::move(own));
  sort_items(all, [](const auto& a, const auto& b) {
    return std::tie(b.second.sum_ns, a.first) < std::tie(a.second.sum_ns, b.first);
  });
  return all;
}

}  // namespace rankfold::modes
