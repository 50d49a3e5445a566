#include "study/gates/variants.hpp"

#include <fmt/format.h>

#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

struct Entrant {
  std::string variant;
  const ScalePoint* point;
};

/// For each scale that several variants have, by rising scale, those from the quickest on.
std::vector<std::vector<Entrant>> races_in(const Study& study) {
  std::map<std::pair<double, std::string>, std::vector<Entrant>> by_scale;
  for (const Curve& curve : study.curves) {
    for (const ScalePoint& point : curve.points)
      by_scale[{point.scale, point.name}].push_back({curve.name, &point});
  }
  std::vector<std::vector<Entrant>> races;
  for (auto& [scale, entrants] : by_scale) {
    sort_items(entrants, [](const Entrant& a, const Entrant& b) {
      return std::tie(a.point->log_step_us.mean, a.variant) < std::tie(b.point->log_step_us.mean, b.variant);
    });
    if (entrants.size() > 1) races.push_back(std::move(entrants));
  }
  return races;
}

ConfidenceInterval lead_of(const Entrant& best, const Entrant& other) {
  return ConfidenceInterval::of_logarithm(other.point->log_step_us - best.point->log_step_us);
}

/// A few per cent are lost in a factor's last digit.
std::string lead_words(double ratio) {
  return ratio < 1.1 ? fmt::format("{:.1f} %", 100 * (ratio - 1)) : fmt::format("{:.2f} times", ratio);
}

/// Without an interval, all that can be said is which was quicker.
bool is_clear(const ConfidenceInterval& lead) { return known_or(lead.low, lead.value) > 1; }

std::string sentence_on(const Study& study, const Entrant& best, const Entrant& other) {
  const ConfidenceInterval lead = lead_of(best, other);
  if (!is_clear(lead))
    return fmt::format("At {}, {} and {} differ by less than the noise.", study.place_of(*best.point),
                       best.variant, other.variant);
  return fmt::format(
      "At {}, {} is {} faster than {}{}.{}", study.place_of(*best.point), best.variant,
      lead_words(lead.value), other.variant,
      is_known(lead.low) ? fmt::format(" ({} to {})", lead_words(lead.low), lead_words(lead.high)) : "",
      Changes(best.point->repeats, other.point->repeats).sentence());
}

}  // namespace

void compare_variants(Study& study) {
  std::vector<std::pair<std::string, std::vector<std::string>>> runs;  // Of scales with one outcome.
  for (const std::vector<Entrant>& race : races_in(study)) {
    const Entrant& best = race.front();
    for (const Entrant& other : std::span(race).subspan(1))
      study.variant_sentences.push_back(sentence_on(study, best, other));
    const ConfidenceInterval lead = lead_of(best, race[1]);
    const std::string outcome = is_clear(lead) ? best.variant + " is fastest" : "none is clearly fastest";
    if (runs.empty() || runs.back().first != outcome) runs.emplace_back(outcome, std::vector<std::string>());
    runs.back().second.push_back(study.place_of(*best.point) +
                                 (is_clear(lead) ? " (by " + lead_words(lead.value) + ')' : ""));
  }
  std::vector<std::string> clauses;
  clauses.reserve(runs.size());
  for (const auto& [outcome, places] : runs)
    clauses.push_back(fmt::format("{} at {}", outcome, join(places, ", ")));
  if (!clauses.empty()) study.variant_headline = fmt::format("by {}, {}", study.series, join(clauses, "; "));
}

}  // namespace rankfold
