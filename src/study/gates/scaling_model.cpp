#include "study/gates/scaling_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr size_t least_scales_for_amdahl = 3;
constexpr size_t least_scales_to_project = 4;

struct Term {
  double power = 0;
  int log_power = 0;

  [[nodiscard]] double at(double scale) const {
    return std::pow(scale, power) * std::pow(std::log2(scale), log_power);
  }
  [[nodiscard]] std::string text() const {
    return (power == 0 ? "" : fmt::format(" * p^{:.3g}", power)) +
           (log_power == 0 ? "" : fmt::format(" * log2(p)^{}", log_power));
  }
  bool operator==(const Term&) const = default;
};
using Terms = std::vector<Term>;
using Numbers = std::vector<double>;

double dot(const Numbers& left, const Numbers& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// Least squares on relative errors, by Gram-Schmidt: the terms differ too much in size for normal equations.
class Fit {
 public:
  Fit(Terms own_terms, const std::vector<Observation>& runs) : terms(std::move(own_terms)) {
    std::vector<Numbers> basis;
    Numbers residuals(runs.size(), 1);
    for (const Term& term : terms) {
      Numbers column(runs.size());
      std::transform(runs.begin(), runs.end(), column.begin(),
                     [&](const Observation& run) { return term.at(run.scale) / run.step_us; });
      Numbers& projections = triangle_.emplace_back();
      for (const Numbers& unit : basis) projections.push_back(remove_projection(column, unit));
      projections.push_back(std::sqrt(dot(column, column)));
      for (double& value : column) value /= projections.back();
      coefficients.push_back(remove_projection(residuals, column));
      basis.push_back(std::move(column));
    }
    for (size_t row = terms.size(); row-- > 0;) {
      coefficients[row] /= triangle_[row][row];
      for (size_t above = 0; above < row; ++above)
        coefficients[above] -= triangle_[row][above] * coefficients[row];
    }
    degrees_of_freedom_ = static_cast<double>(runs.size() - terms.size());
    variance_ = dot(residuals, residuals) / degrees_of_freedom_;
  }

  [[nodiscard]] Estimate step_us_at(double scale) const {
    Numbers values;
    Numbers leverage;
    for (size_t row = 0; row < terms.size(); ++row) {
      values.push_back(terms[row].at(scale));
      leverage.push_back((values.back() - dot(leverage, triangle_[row])) / triangle_[row][row]);
    }
    return {dot(values, coefficients), variance_ * dot(leverage, leverage), degrees_of_freedom_};
  }

  Terms terms;
  Numbers coefficients;
  double validation_error = 0;

 private:
  static double remove_projection(Numbers& values, const Numbers& unit) {
    const double length = dot(values, unit);
    for (size_t index = 0; index < values.size(); ++index) values[index] -= length * unit[index];
    return length;
  }

  std::vector<Numbers> triangle_;  // By column.
  double variance_ = 0;
  double degrees_of_freedom_ = 0;
};

/// Under weak scaling it is the serial work that grows.
Terms amdahl_terms(ScalingKind kind) {
  return kind == ScalingKind::strong ? Terms{{0}, {-1}} : Terms{{1}, {0}};
}

/// In order of preference: ideal scaling, Amdahl's law, then the rest.
std::vector<Terms> candidates(ScalingKind kind, size_t scale_count) {
  const Terms amdahl = amdahl_terms(kind);
  const Term ideal = amdahl.back();
  std::vector<Terms> all{{ideal}, amdahl};
  std::vector<Terms> of_three_terms;
  for (const int log_power : {0, 1, 2}) {
    for (const double power : {0.0, 1.0, -1.0, 0.5, -0.5, 1.0 / 3, -1.0 / 3, 2.0 / 3, -2.0 / 3, 1.5, 2.0}) {
      const Term term{power, log_power};
      if (term == amdahl[0] || term == amdahl[1]) continue;
      all.push_back({ideal, term});
      if (kind == ScalingKind::weak) continue;
      all.push_back({{0}, term});
      if (scale_count > least_scales_to_project) of_three_terms.push_back({{0}, ideal, term});
    }
  }
  all.insert(all.end(), of_three_terms.begin(), of_three_terms.end());
  return all;
}

double cross_validate(const Terms& terms, const std::vector<Observation>& runs,
                      const std::set<double>& scales) {
  double squares = 0;
  for (const double left_out : scales) {
    std::vector<Observation> rest = runs;
    std::erase_if(rest, [&](const Observation& run) { return run.scale == left_out; });
    const double predicted_us = Fit(terms, rest).step_us_at(left_out).mean;
    for (const Observation& run : runs)
      squares += run.scale == left_out ? std::pow(predicted_us / run.step_us - 1, 2) : 0;
  }
  return std::sqrt(squares / static_cast<double>(runs.size()));
}

/// The fits that predict nearly as well as the best, in order of preference.
std::vector<Fit> plausible_fits(const std::vector<Observation>& runs, ScalingKind kind,
                                const std::set<double>& scales) {
  std::vector<Fit> fits;
  double least_error = INFINITY;
  for (const Terms& terms : candidates(kind, scales.size())) {
    Fit fit(terms, runs);
    // A negative term is no cost of a program, and would project negative times.
    if (!std::all_of(fit.coefficients.begin(), fit.coefficients.end(),
                     [](double factor) { return factor > 0; }))
      continue;
    fit.validation_error = cross_validate(terms, runs, scales);
    least_error = std::min(least_error, fit.validation_error);
    fits.push_back(std::move(fit));
  }
  std::erase_if(fits, [&](const Fit& fit) { return !(fit.validation_error <= 1.5 * least_error + 1e-6); });
  // A third term counts only where two will not do.
  if (!fits.empty() && fits.front().terms.size() < 3)
    std::erase_if(fits, [](const Fit& fit) { return fit.terms.size() == 3; });
  return fits;
}

}  // namespace

ScalingModel fit_scaling(const std::vector<Observation>& runs, ScalingKind kind,
                         const std::vector<double>& projected_scales) {
  constexpr double most_error = 0.2;
  std::set<double> scales;
  for (const Observation& run : runs) scales.insert(run.scale);
  ScalingModel model;
  if (scales.size() >= least_scales_for_amdahl) {
    const Numbers times_us = Fit(amdahl_terms(kind), runs).coefficients;
    model.serial_fraction = std::clamp(times_us[0] / (times_us[0] + times_us[1]), 0.0, 1.0);
  }
  if (scales.size() < least_scales_to_project) {
    model.refusal =
        fmt::format("a projection needs {} scales, and there are {}", least_scales_to_project, scales.size());
    return model;
  }
  std::vector<Fit> fits = plausible_fits(runs, kind, scales);
  if (fits.empty() || fits.front().validation_error > most_error) {
    model.refusal = fmt::format("no model predicts a scale that is left out within {} %", 100 * most_error);
    return model;
  }
  // A turn that only the largest scale shows may be that scale's own.
  std::vector<Observation> smaller = runs;
  std::erase_if(smaller, [&](const Observation& run) { return run.scale == *scales.rbegin(); });
  scales.erase(std::prev(scales.end()));
  const std::vector<Fit> earlier_fits = plausible_fits(smaller, kind, scales);
  if (!earlier_fits.empty()) fits.push_back(earlier_fits.front());

  const Fit& chosen = fits.front();
  std::vector<std::string> summands(chosen.terms.size());
  for (size_t index = 0; index < summands.size(); ++index) {
    summands[index] = fmt::format("{:.4g}{}", chosen.coefficients[index], chosen.terms[index].text());
  }
  model.formula = join(summands, " + ");
  model.validation_error = chosen.validation_error;
  for (const double scale : projected_scales) {
    ConfidenceInterval step_us{chosen.step_us_at(scale).mean};
    for (const Fit& fit : fits) {
      const Estimate estimate = fit.step_us_at(scale);
      // No model is better beyond the data than it is between them.
      const double margin_us = std::hypot(estimate.margin(), fit.validation_error * estimate.mean);
      step_us.low = std::fmin(step_us.low, std::max(0.0, estimate.mean - margin_us));
      step_us.high = std::fmax(step_us.high, estimate.mean + margin_us);
    }
    model.projections.push_back({scale, step_us});
  }
  return model;
}

}  // namespace rankfold
