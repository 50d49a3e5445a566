#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

/// Robust statistics of small samples. None takes an empty one.
namespace rankfold {

/// A value of the sample itself, the lower one where two are as near.
inline double lower_quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

inline double lower_median(std::vector<double> values) { return lower_quantile(std::move(values), 0.5); }

inline double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The standard deviation that a normal sample with these deviations from its centre would have.
inline double robust_deviation(std::vector<double> deviations) {
  for (double& deviation : deviations) deviation = std::abs(deviation);
  return 1.4826 * lower_median(std::move(deviations));
}

}  // namespace rankfold
