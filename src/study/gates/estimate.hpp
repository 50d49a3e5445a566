#pragma once

#include <vector>

#include "model/numbers.hpp"

namespace rankfold {

/// A mean with its uncertainty. Sums and differences follow Welch and Satterthwaite.
struct Estimate {
  double mean = unknown;
  double variance = unknown;  // Of the mean. Unknown with fewer than two samples.
  double degrees_of_freedom = 0;

  static Estimate of(const std::vector<double>& samples);
  static Estimate of_logarithms(const std::vector<double>& samples);
  static Estimate exactly(double value) { return {value, 0, 1}; }
  /// How far each one-sided 95 % bound lies from the mean.
  [[nodiscard]] double margin() const;
};

Estimate operator+(const Estimate& left, const Estimate& right);
inline Estimate operator-(const Estimate& left, Estimate right) {
  right.mean = -right.mean;
  return left + right;
}

/// `left` less `right` where single samples of both vary alike, so that the one with more lends the other its
/// noise.
Estimate pooled_difference(const std::vector<double>& left, const std::vector<double>& right);

std::vector<double> logarithms_of(std::vector<double> values);

/// Student's t that is exceeded with this chance.
double t_exceeded_by(double chance, double degrees_of_freedom);

/// A positive quantity between its one-sided 95 % bounds, which may be unknown.
struct ConfidenceInterval {
  double value = unknown;
  double low = unknown;
  double high = unknown;

  static ConfidenceInterval of_logarithm(const Estimate& logarithm);
};

}  // namespace rankfold
