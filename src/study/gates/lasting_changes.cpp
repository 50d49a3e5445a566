#include "study/gates/lasting_changes.hpp"

#include <cmath>
#include <optional>
#include <span>

#include "study/gates/estimate.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

constexpr size_t least_runs = 3;       // At one level; two could be the same bad hour of a cluster.
constexpr double least_change = 0.01;  // Less is within what a profiler itself changes.
constexpr double false_alarm_chance = 0.05;

/// Puts the median of its neighbours in place of a lone run that is far from them.
std::vector<double> without_outliers(const std::vector<double>& values) {
  constexpr double least_deviations = 4;
  constexpr size_t width = 2 * least_runs - 1;
  if (values.size() < width) return values;
  std::vector<double> differences(values.size());
  std::adjacent_difference(values.begin(), values.end(), differences.begin());
  const double noise = robust_deviation({differences.begin() + 1, differences.end()}) / std::sqrt(2);
  std::vector<double> kept = values;
  for (size_t index = 0; index < values.size(); ++index) {
    const auto first = values.begin() + static_cast<ptrdiff_t>(std::min(index - std::min(index, width / 2),
                                                                        values.size() - width));
    const double usual = lower_median({first, first + width});
    if (std::abs(values[index] - usual) > least_deviations * noise) kept[index] = usual;
  }
  return kept;
}

/// Bonferroni's bound, since any of the history's runs might have been the one.
bool differ(std::span<const double> before, std::span<const double> after, size_t run_count) {
  const Estimate change = pooled_difference({after.begin(), after.end()}, {before.begin(), before.end()});
  const double least_t =
      t_exceeded_by(false_alarm_chance / 2 / static_cast<double>(run_count), change.degrees_of_freedom);
  return std::abs(change.mean) > std::max(least_change, least_t * std::sqrt(change.variance));
}

/// Where two levels fit the values best.
size_t best_split(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double centre = std::accumulate(values.begin(), values.end(), 0.0) / count;
  std::pair<double, size_t> best{-1, 0};
  double sum = 0;
  for (size_t size = 1; size + least_runs <= values.size(); ++size) {
    sum += values[size - 1] - centre;
    if (size >= least_runs)
      best = std::max(best,
                      {sum * sum / (static_cast<double>(size) * (count - static_cast<double>(size))), size});
  }
  return best.second;
}

/// Splits on, whether or not a split stands: a rise and a later fall hide each other from one split of the
/// whole.
void add_candidates(std::span<const double> values, size_t first, int depth, std::vector<size_t>& starts) {
  if (values.size() < 2 * least_runs) return;
  const size_t split = best_split(values);
  if (!differ(values.first(split), values.subspan(split), values.size()) && --depth == 0) return;
  add_candidates(values.first(split), first, depth, starts);
  starts.push_back(first + split);
  add_candidates(values.subspan(split), first + split, depth, starts);
}

}  // namespace

std::vector<size_t> find_lasting_changes(const std::vector<double>& steps_us) {
  const std::vector<double> values = without_outliers(logarithms_of(steps_us));
  std::vector<size_t> starts{0};
  add_candidates(values, 0, 2, starts);
  starts.push_back(values.size());
  const auto between = [&](size_t first, size_t last) {
    return std::span(values).subspan(starts[first], starts[last] - starts[first]);
  };
  for (size_t index = 1; index + 1 < starts.size();) {
    // A few runs at another level, and then the old one again, are no change for good.
    const bool returns = index + 2 < starts.size() && between(index, index + 1).size() < 2 * least_runs &&
                         !differ(between(index - 1, index), between(index + 1, index + 2), values.size());
    starts[index] = starts[index - 1] + best_split(between(index - 1, index + 1));
    if (!returns && differ(between(index - 1, index), between(index, index + 1), values.size())) {
      ++index;
      continue;
    }
    starts.erase(starts.begin() + static_cast<ptrdiff_t>(index));
    index = std::max<size_t>(1, index - 1);
  }
  return {starts.begin() + 1, starts.end() - 1};
}

}  // namespace rankfold
