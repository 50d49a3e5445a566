#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

/// Arithmetic on measurements that may be unknown. Unknown is NaN in memory and NULL in a table.
namespace rankfold {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

inline bool is_known(double value) { return !std::isnan(value); }
inline double known_or(double value, double fallback) { return is_known(value) ? value : fallback; }

/// Adds as SQL's sum() does: unknown terms are skipped, and a sum of none stays unknown.
inline void accumulate(double& sum, double term) {
  if (is_known(term)) sum = known_or(sum, 0) + term;
}

/// 0 where the divisor is 0, which is what readers of the communication tables expect.
inline double quotient(double dividend, double divisor) {
  return divisor == 0 && is_known(dividend) ? 0 : dividend / divisor;
}

inline double round_to_4_decimals(double value) {
  const double scaled = value * 1e4;
  const double nearest = std::rint(scaled);
  if (std::abs(scaled - nearest) != 0.5) return nearest / 1e4;
  // The product's own rounding may have made the tie.
  const double lost = std::fma(value, 1e4, -scaled);
  return (lost == 0 ? nearest : scaled + std::copysign(0.5, lost)) / 1e4;
}

/// With a single rounding, which matters for times since 1970.
inline double microseconds_of(int64_t time_ns) {
  const int64_t whole_us = time_ns / 1000;
  return static_cast<double>(whole_us) + static_cast<double>(time_ns % 1000) / 1e3;
}

}  // namespace rankfold
