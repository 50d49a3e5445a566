#include "study/gates/estimate.hpp"

#include <boost/math/distributions/students_t.hpp>

namespace rankfold {

Estimate Estimate::of_logarithms(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  double sum = 0;
  for (const double sample : samples) sum += std::log(sample);
  double squares = 0;
  for (const double sample : samples) squares += std::pow(std::log(sample) - sum / count, 2);
  return {sum / count, count > 1 ? squares / (count - 1) / count : unknown, count - 1};
}

double Estimate::margin() const {
  if (!(variance > 0)) return variance;
  return quantile(boost::math::students_t(degrees_of_freedom), 0.95) * std::sqrt(variance);
}

Estimate operator+(const Estimate& left, const Estimate& right) {
  const double variance = left.variance + right.variance;
  const auto weight_of = [&](const Estimate& term) {
    return std::pow(term.variance / variance, 2) / term.degrees_of_freedom;
  };
  return {left.mean + right.mean, variance, variance > 0 ? 1 / (weight_of(left) + weight_of(right)) : 1};
}

ConfidenceInterval ConfidenceInterval::of_logarithm(const Estimate& logarithm) {
  const double margin = logarithm.margin();
  return {std::exp(logarithm.mean), std::exp(logarithm.mean - margin), std::exp(logarithm.mean + margin)};
}

}  // namespace rankfold
