#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace rankfold {

using Rank = int32_t;

/// A sorted set of ranks, held as arithmetic progressions. Parallel groups are regular, so even
/// the world group of a huge job takes a few bytes, and every profile can carry its own copy.
class RankSet {
 public:
  RankSet() = default;
  /// In any order; repeats are dropped.
  explicit RankSet(std::vector<Rank> ranks);
  static RankSet progression(Rank first, int32_t stride, int32_t count);
  static RankSet first(Rank count) { return progression(0, 1, count); }
  /// Reads "0-7,512". Throws std::invalid_argument.
  static RankSet parse(std::string_view ranges);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] int32_t size() const { return empty() ? 0 : runs_.back().position + runs_.back().count; }
  [[nodiscard]] Rank at(int32_t position) const;
  [[nodiscard]] Rank back() const { return at(size() - 1); }
  [[nodiscard]] std::optional<int32_t> position_of(Rank rank) const;
  [[nodiscard]] bool contains(Rank rank) const { return position_of(rank).has_value(); }
  [[nodiscard]] std::vector<Rank> to_vector() const;

  /// "3,512-519", ending in "..." after `max_ranges`.
  [[nodiscard]] std::string ranges(size_t max_ranges = SIZE_MAX) const;
  /// "(0,1,2)"
  [[nodiscard]] std::string tuple(std::string_view separator = ",") const;

  bool operator==(const RankSet&) const = default;
  static auto fields(auto& self) { return std::tie(self.runs_); }

 private:
  struct Run {
    Rank first;
    int32_t stride;
    int32_t count;
    int32_t position;  // Of `first` within the set.
    bool operator==(const Run&) const = default;
  };
  std::vector<Run> runs_;
};

}  // namespace rankfold
