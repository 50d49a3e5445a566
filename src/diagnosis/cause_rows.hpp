#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "model/budget.hpp"
#include "model/steps.hpp"

namespace rankfold {

/// A time for each cause in each of one rank's steps. A rank has few of the causes, and only those take room.
class CauseRows {
 public:
  CauseRows() = default;
  /// `steps` rise.
  CauseRows(std::vector<StepId> steps, std::span<const ByCause<double>> rows_us) : steps_(std::move(steps)) {
    for (const ByCause<double>& row_us : rows_us) {
      for (const Cause cause : idle_causes) causes_ |= row_us[cause] != 0 ? bit_of(cause) : 0;
    }
    times_us_.reserve(rows_us.size() * std::popcount(causes_));
    for (const ByCause<double>& row_us : rows_us) {
      for (const Cause cause : idle_causes) {
        if ((causes_ & bit_of(cause)) != 0) times_us_.push_back(row_us[cause]);
      }
    }
  }

  [[nodiscard]] bool empty() const { return steps_.empty(); }

  [[nodiscard]] std::optional<uint32_t> row_of(StepId step) const {
    const auto found = std::lower_bound(steps_.begin(), steps_.end(), step);
    if (found == steps_.end() || *found != step) return std::nullopt;
    return static_cast<uint32_t>(found - steps_.begin());
  }

  [[nodiscard]] double time_us(size_t row, Cause cause) const {
    if ((causes_ & bit_of(cause)) == 0) return 0;
    return times_us_[row * std::popcount(causes_) + std::popcount(causes_ & (bit_of(cause) - 1))];
  }

  [[nodiscard]] ByCause<double> row_us(size_t row) const {
    ByCause<double> all_us;
    size_t place = row * std::popcount(causes_);
    for (const Cause cause : idle_causes) {
      if ((causes_ & bit_of(cause)) != 0) all_us[cause] = times_us_[place++];
    }
    return all_us;
  }

  static auto fields(auto& self) { return std::tie(self.steps_, self.causes_, self.times_us_); }

 private:
  static uint32_t bit_of(Cause cause) { return 1U << static_cast<uint32_t>(cause); }

  std::vector<StepId> steps_;
  uint32_t causes_ = 0;  // Idle ones, a bit each.
  std::vector<double> times_us_;
};

}  // namespace rankfold
