#include "model/rank_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold {

RankSet::RankSet(std::vector<Rank> ranks) {
  if (!std::is_sorted(ranks.begin(), ranks.end())) std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  for (const Rank rank : ranks) {
    if (!empty()) {
      Run& run = runs_.back();
      if (run.count == 1) run.stride = rank - run.first;
      if (rank == run.first + run.stride * run.count) {
        ++run.count;
        continue;
      }
    }
    runs_.push_back({rank, 1, 1, size()});
  }
}

RankSet RankSet::progression(Rank first, int32_t stride, int32_t count) {
  RankSet set;
  if (count > 0) set.runs_.push_back({first, count > 1 ? stride : 1, count, 0});
  return set;
}

RankSet RankSet::parse(std::string_view ranges) {
  std::vector<std::pair<int64_t, int64_t>> spans;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto low = parse_integer(ends.front());
    const auto high = parse_integer(ends.back());
    if (ends.size() > 2 || !low || !high || *low > *high || *high >= limits::world_size) {
      throw std::invalid_argument(fmt::format(
          "'{}' is not a rank or a range such as 0-7 (ranks are below {})", range, limits::world_size));
    }
    spans.emplace_back(*low, *high);
  }
  std::sort(spans.begin(), spans.end());
  std::vector<Rank> ranks;
  int64_t next = 0;
  for (const auto& [low, high] : spans) {
    for (next = std::max(next, low); next <= high; ++next) ranks.push_back(static_cast<Rank>(next));
  }
  return RankSet(std::move(ranks));
}

Rank RankSet::at(int32_t position) const {
  const Run& run = *std::prev(std::partition_point(
      runs_.begin(), runs_.end(), [&](const Run& candidate) { return candidate.position <= position; }));
  return run.first + run.stride * (position - run.position);
}

std::optional<int32_t> RankSet::position_of(Rank rank) const {
  const auto after =
      std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) { return run.first <= rank; });
  if (after == runs_.begin()) return std::nullopt;
  const Run& run = *std::prev(after);
  const int32_t distance = rank - run.first;
  if (distance % run.stride != 0 || distance / run.stride >= run.count) return std::nullopt;
  return run.position + distance / run.stride;
}

std::vector<Rank> RankSet::to_vector() const {
  std::vector<Rank> ranks;
  ranks.reserve(static_cast<size_t>(size()));
  for (const Run& run : runs_) {
    for (int32_t i = 0; i < run.count; ++i) ranks.push_back(run.first + run.stride * i);
  }
  return ranks;
}

std::string RankSet::ranges(size_t max_ranges) const {
  const std::vector<Rank> ranks = to_vector();
  std::vector<std::string> parts;
  for (size_t low = 0, high = 0; low < ranks.size(); low = ++high) {
    if (parts.size() == max_ranges) {
      parts.emplace_back("...");
      break;
    }
    while (high + 1 < ranks.size() && ranks[high + 1] == ranks[high] + 1) ++high;
    parts.push_back(low == high ? std::to_string(ranks[low]) : fmt::format("{}-{}", ranks[low], ranks[high]));
  }
  return join(parts, ",");
}

std::string RankSet::tuple(std::string_view separator) const {
  std::vector<std::string> parts;
  for (const Rank rank : to_vector()) parts.push_back(std::to_string(rank));
  return "(" + join(parts, separator) + ")";
}

}  // namespace rankfold
