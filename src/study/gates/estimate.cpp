#include "study/gates/estimate.hpp"

#include <boost/math/distributions/students_t.hpp>

namespace rankfold {

Estimate Estimate::of(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  double sum = 0;
  for (const double sample : samples) sum += sample;
  double squares = 0;
  for (const double sample : samples) squares += std::pow(sample - sum / count, 2);
  return {sum / count, count > 1 ? squares / (count - 1) / count : unknown, count - 1};
}

Estimate Estimate::of_logarithms(const std::vector<double>& samples) { return of(logarithms_of(samples)); }

std::vector<double> logarithms_of(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

double t_exceeded_by(double chance, double degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), 1 - chance);
}

Estimate pooled_difference(const std::vector<double>& left, const std::vector<double>& right) {
  double squares = 0;
  double weight = 0;
  for (const std::vector<double>* side : {&left, &right}) {
    const auto count = static_cast<double>(side->size());
    squares += known_or(Estimate::of(*side).variance, 0) * count * (count - 1);
    weight += 1 / count;
  }
  const double degrees = static_cast<double>(left.size() + right.size()) - 2;
  return {Estimate::of(left).mean - Estimate::of(right).mean,
          degrees > 0 ? weight * squares / degrees : unknown, degrees};
}

double Estimate::margin() const {
  if (!(variance > 0)) return variance;
  return t_exceeded_by(0.05, degrees_of_freedom) * std::sqrt(variance);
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
