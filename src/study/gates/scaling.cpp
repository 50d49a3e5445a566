#include "study/gates/scaling.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "study/gates/document.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

std::vector<ScalePoint> group_by_scale(const Runs& runs, const ScalingOptions& options, Gate& gate) {
  std::map<std::string, Runs> groups;
  for (const RunSample* run : runs) {
    const auto label = run->labels.find(options.label);
    if (!options.label.empty() && label == run->labels.end()) {
      throw NotComparable(
          fmt::format("{} has no label '{}'; give it one with merge --label.", run->path, options.label));
    }
    const std::string name = options.label.empty() ? std::to_string(run->world_size) : label->second;
    const auto number = parse_real(name);
    groups[number ? fmt::format("{}", *number) : name].push_back(run);
  }
  const bool are_numbers = std::all_of(groups.begin(), groups.end(),
                                       [](const auto& group) { return parse_real(group.first) >= 1; });
  std::vector<ScalePoint> points;
  for (const auto& [name, members] : groups) {
    const RankSet ranks = shared_ranks(members, options.gate, gate);
    ScalePoint point{.name = name,
                     .scale = are_numbers ? parse_real(name).value_or(1) : members.front()->world_size,
                     .world_size = members.front()->world_size,
                     .rank_set = ranks.ranges(),
                     .repeats = measure_repeats(members, ranks, options.gate, gate)};
    point.log_step_us = point.repeats.log_step_us();
    points.push_back(std::move(point));
  }
  std::stable_sort(points.begin(), points.end(),
                   [](const ScalePoint& a, const ScalePoint& b) { return a.scale < b.scale; });
  return points;
}

/// How many times shorter the step would be than the reference's, were scaling ideal.
double ideal_gain(ScalingKind kind, const ScalePoint& reference, const ScalePoint& point) {
  return kind == ScalingKind::strong ? point.scale / reference.scale : 1;
}

Factors factors_of(ScalingKind kind, const ScalePoint& reference, const ScalePoint& point) {
  const double compute_us = point.repeats.parts_us()[compute_part];
  const double longest_us = point.repeats.mean_of(&RunTimes::longest_compute_us);
  const double step_us = point.repeats.mean_of(&RunTimes::step_us);
  const double transferless_us = point.repeats.mean_of(&RunTimes::transferless_step_us);
  if (!(compute_us > 0)) return {};
  return {compute_us / step_us,
          compute_us / longest_us,
          longest_us / step_us,
          longest_us / transferless_us,
          transferless_us / step_us,
          reference.repeats.parts_us()[compute_part] / compute_us / ideal_gain(kind, reference, point)};
}

/// Of the factors whose product is the efficiency, the one that fell most.
std::string_view main_loss_of(const Factors& before, const Factors& now) {
  const bool is_split = is_known(before.transfer_efficiency + now.transfer_efficiency);
  std::string_view worst;
  double least_ratio = 1;
  for (const auto& [name, member] : factor_fields) {
    if (member == &Factors::parallel_efficiency || (is_split && member == &Factors::communication_efficiency))
      continue;
    if (!(now.*member / before.*member < least_ratio)) continue;
    least_ratio = now.*member / before.*member;
    worst = name;
  }
  return worst;
}

std::string blame_sentence(std::string_view factor) {
  return factor.empty() ? "" : fmt::format(" The factor that fell most is {}.", as_words(factor));
}

void gate_on_efficiency(Study& study, double least) {
  for (const ScalePoint& point : std::span(study.points).subspan(1)) {
    const ConfidenceInterval& efficiency = point.efficiency;
    const std::string range = is_known(efficiency.low) ? fmt::format("{} to {}", percent_text(efficiency.low),
                                                                     percent_text(efficiency.high))
                                                       : "too few samples for an interval";
    study.gate.checks.push_back(
        {"efficiency at " + study.place_of(point), judge_at_least(efficiency, least),
         fmt::format("It is {} ({}); the least allowed is {}.{}", percent_text(efficiency.value), range,
                     percent_text(least), blame_sentence(point.main_loss))});
  }
}

}  // namespace

Study study_scaling(const Runs& runs, const ScalingOptions& options) {
  constexpr double lossless_efficiency = 0.99;
  Study study{.kind = options.kind, .label = options.label, .least_efficiency = options.least_efficiency};
  study.points = group_by_scale(runs, options, study.gate);
  require_same_profiling(runs);
  if (study.points.size() < 2) {
    throw NotComparable(
        fmt::format("A study needs two scales, and every run has {}.", study.place_of(study.points.front())));
  }
  const ScalePoint& reference = study.points.front();
  std::vector<Observation> observations;
  for (ScalePoint& point : study.points) {
    const Estimate log_gain =
        &point == &reference ? Estimate::exactly(0) : reference.log_step_us - point.log_step_us;
    point.efficiency = ConfidenceInterval::of_logarithm(
        log_gain - Estimate::exactly(std::log(ideal_gain(study.kind, reference, point))));
    point.speedup = point.efficiency.value * point.scale / reference.scale;
    point.factors = factors_of(study.kind, reference, point);
    if (point.efficiency.value < lossless_efficiency)
      point.main_loss = main_loss_of(reference.factors, point.factors);
    for (const RunTimes& run : point.repeats.runs) observations.push_back({point.scale, run.step_us});
  }
  const double largest = study.points.back().scale;
  study.model = fit_scaling(
      observations, study.kind,
      options.projected_scales.empty() ? std::vector{2 * largest, 4 * largest} : options.projected_scales);
  if (options.least_efficiency) gate_on_efficiency(study, *options.least_efficiency);
  return study;
}

void gate_against(Study& study, const Study& baseline, const GateOptions& options) {
  if (baseline.kind != study.kind || baseline.label != study.label) {
    throw NotComparable(fmt::format("The baseline is a {} study by {}, and this a {} one by {}.",
                                    name_of(baseline.kind), baseline.unit(), name_of(study.kind),
                                    study.unit()));
  }
  std::optional<Estimate> first_change;
  for (const ScalePoint& before : baseline.points) {
    const auto now = std::find_if(study.points.begin(), study.points.end(),
                                  [&](const ScalePoint& point) { return point.name == before.name; });
    const std::string place = study.place_of(before);
    if (now == study.points.end() || now->rank_set != before.rank_set ||
        now->world_size != before.world_size) {
      const std::string fault =
          fmt::format("The baseline has {} on ranks {}, which this study lacks.", place, before.rank_set);
      if (!options.allows_incomplete)
        throw NotComparable(fault + " --allow-incomplete gates the other scales.");
      study.gate.notes.push_back(fault);
      continue;
    }
    const Estimate change = now->log_step_us - before.log_step_us;
    study.gate.checks.push_back(check_step_time(
        "step time at " + place, ConfidenceInterval::of_logarithm(change), options.tolerance_percent));
    if (!first_change) {
      first_change = change;
      continue;
    }
    const ConfidenceInterval ratio = ConfidenceInterval::of_logarithm(*first_change - change);
    study.gate.checks.push_back(
        {fmt::format("efficiency at {} against the baseline", place),
         judge_at_least(ratio, 1 - options.tolerance_percent / 100),
         fmt::format("It changed by {}.{}", change_text(ratio),
                     blame_sentence(ratio.high < 1 ? main_loss_of(before.factors, now->factors) : ""))});
  }
  if (!first_change) throw NotComparable("The baseline shares no scale with this study.");
  study.baseline = baseline.points;
}

}  // namespace rankfold
