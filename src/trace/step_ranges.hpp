#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/issue.hpp"
#include "model/replicas.hpp"

namespace rankfold {

struct StepRange {
  static constexpr int64_t unnumbered = -1;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t number = unnumbered;
  bool follows_idling = false;  // The time before it belongs to no step.

  [[nodiscard]] bool follows(const StepRange& previous) const {
    return number - 1 == previous.number && !follows_idling;
  }
};

/// The steps that a host marked, by start, and which of them a moment belongs to.
class StepRanges {
 public:
  /// An index, or `none`.
  using Index = int32_t;
  static constexpr Index none = -1;

  StepRanges() = default;
  /// Numbers the ranges, drops those inside others, and mends one whose neighbours show it to be damaged.
  StepRanges(std::vector<StepRange> marked, BadValues& bad);

  /// Counts on from a rank's earlier steps, and within its replica.
  void renumber(int64_t earlier_count, const ReplicaPlace& replica);

  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] Index size() const { return static_cast<Index>(ranges_.size()); }
  const StepRange& operator[](Index index) const { return ranges_[static_cast<size_t>(index)]; }

  [[nodiscard]] Index last_started_by(int64_t time_ns) const;
  [[nodiscard]] Index containing(int64_t time_ns) const;
  /// The same, and quicker if it is the `likely` one.
  [[nodiscard]] Index containing(int64_t time_ns, Index likely) const {
    const bool is_right = likely != none && time_ns >= (*this)[likely].start_ns &&
                          time_ns < (*this)[likely].end_ns &&
                          (likely + 1 == size() || time_ns < (*this)[likely + 1].start_ns);
    return is_right ? likely : containing(time_ns);
  }
  /// For a moment between two steps that follow each other, the later one.
  [[nodiscard]] Index following_gap(int64_t time_ns) const;
  /// As messages name their step.
  [[nodiscard]] std::string name_of(Index index) const;

 private:
  std::vector<StepRange> ranges_;
};

}  // namespace rankfold
