#include "study/gates/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "study/gates/like_runs.hpp"
#include "study/gates/scaling_loss.hpp"
#include "study/gates/variants.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

const std::string& label_of(const RunSample& run, const std::string& key) {
  const auto label = run.labels.find(key);
  if (label == run.labels.end())
    throw NotComparable(fmt::format("{} has no label '{}'; give it one with merge --label.", run.path, key));
  return label->second;
}

/// Two spellings of one number, such as 2.1 and 2.10, are names.
bool is_scale(const Runs& runs, const std::string& key) {
  if (key.empty()) return false;
  std::map<double, std::string> spellings;
  return std::all_of(runs.begin(), runs.end(), [&](const RunSample* run) {
    const std::string& text = label_of(*run, key);
    const double number = parse_real(text).value_or(0);
    return number >= 1 && spellings.try_emplace(number, text).first->second == text;
  });
}

std::vector<ScalePoint> group_by_scale(const Runs& runs, const ScalingOptions& options, Study& study) {
  Gate& gate = study.gate;
  std::map<std::string, Runs> groups;
  for (const RunSample* run : runs)
    groups[options.label.empty() ? std::to_string(run->world_size) : label_of(*run, options.label)].push_back(
        run);
  std::vector<ScalePoint> points;
  for (const auto& [name, members] : groups) {
    const RankSet ranks = shared_ranks(members, options.gate, gate);
    ScalePoint point{
        .name = name,
        .scale = study.is_label_the_scale ? parse_real(name).value_or(1) : members.front()->world_size,
        .world_size = members.front()->world_size,
        .rank_set = ranks.ranges(),
        .repeats = measure_repeats(members, ranks, options.gate, gate)};
    point.log_step_us = point.repeats.log_step_us();
    points.push_back(std::move(point));
  }
  sort_items(points, [](const ScalePoint& a, const ScalePoint& b) { return a.scale < b.scale; });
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

void measure_curve(Curve& curve, const ScalingOptions& options) {
  constexpr double lossless_efficiency = 0.99;
  const ScalePoint& reference = curve.points.front();
  std::vector<Observation> observations;
  for (ScalePoint& point : curve.points) {
    const Estimate log_gain =
        &point == &reference ? Estimate::exactly(0) : reference.log_step_us - point.log_step_us;
    const double gain = ideal_gain(options.kind, reference, point);
    point.efficiency = ConfidenceInterval::of_logarithm(log_gain - Estimate::exactly(std::log(gain)));
    point.speedup = point.efficiency.value * point.scale / reference.scale;
    point.factors = factors_of(options.kind, reference, point);
    if (point.efficiency.value < lossless_efficiency) {
      point.main_loss = main_loss_of(reference.factors, point.factors);
      point.explanation = explain_loss(reference.repeats, point.repeats, gain);
    }
    for (const RunTimes& run : point.repeats.runs) observations.push_back({point.scale, run.step_us});
  }
  const double largest = curve.points.back().scale;
  curve.model = fit_scaling(
      observations, options.kind,
      options.projected_scales.empty() ? std::vector{2 * largest, 4 * largest} : options.projected_scales);
}

/// A rank's computing falls with the scale in a strong study, and stays in a weak one.
void doubt_kind(Study& study, const Curve& curve) {
  const ScalePoint& first = curve.points.front();
  const ScalePoint& last = curve.points.back();
  const double fall = first.repeats.parts_us()[compute_part] / last.repeats.parts_us()[compute_part];
  const double power = std::log(fall) / std::log(last.scale / first.scale);
  if (!std::isfinite(power) || (study.kind == ScalingKind::weak ? power < 0.5 : power > 0.1)) return;
  study.gate.notes.push_back(fmt::format(
      "A rank computes {} a step at {} and {} at {}, as it would in a {} study; check that --{} is meant.",
      readable_time(first.repeats.parts_us()[compute_part]), study.place_of(first, curve),
      readable_time(last.repeats.parts_us()[compute_part]), study.place_of(last, curve),
      study.kind == ScalingKind::weak ? "strong" : "weak", name_of(study.kind)));
}

/// A baseline of whole runs may have gone by its steps where this study cannot, or the other way round.
void measure_anew(Study& baseline, const Runs& new_runs) {
  const Runs stored = pointers_to(*baseline.stored_runs);
  const LikeRuns like(stored, new_runs);
  baseline.main_parts = like.copies;
  for (Curve& curve : baseline.curves) {
    for (ScalePoint& point : curve.points) {
      if (point.repeats.runs.empty() || !point.repeats.runs.front().run->unit.is_whole_run) continue;
      Gate unused;
      for (RunTimes& times : point.repeats.runs)
        times = measure_repeats({like.runs.at(times.run - stored.front())}, RankSet::parse(point.rank_set),
                                {.warmup_steps = times.warmup_steps}, unused)
                    .runs.front();
      point.log_step_us = point.repeats.log_step_us();
    }
  }
}

}  // namespace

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

Study study_scaling(const Runs& given_runs, const ScalingOptions& options, Study* baseline) {
  const auto [runs, main_parts] =
      LikeRuns(given_runs, baseline != nullptr ? pointers_to(*baseline->stored_runs) : Runs());
  if (baseline != nullptr) measure_anew(*baseline, given_runs);
  Study study{.kind = options.kind,
              .label = options.label,
              .is_label_the_scale = is_scale(runs, options.label),
              .series = options.series,
              .least_efficiency = options.least_efficiency};
  study.main_parts = main_parts;
  if (main_parts) study.gate.notes.emplace_back(main_part_note);
  if (!options.label.empty()) {
    study.gate.notes.push_back(
        study.is_label_the_scale
            ? fmt::format("The values of '{}' are taken for the scale; if they name variants, use --series.",
                          options.label)
            : fmt::format(
                  "The values of '{}' are not distinct numbers from 1 up, so the rank count is the scale.",
                  options.label));
  }
  std::vector<std::string> names;
  std::map<std::string, Runs> by_name;
  for (const RunSample* run : runs) {
    const std::string name = options.series.empty() ? "" : label_of(*run, options.series);
    if (by_name[name].empty()) names.push_back(name);
    by_name[name].push_back(run);
  }
  for (const std::string& name : names) {
    require_same_profiler(by_name[name]);
    Curve& curve = study.curves.emplace_back(Curve{name, group_by_scale(by_name[name], options, study)});
    measure_curve(curve, options);
    doubt_kind(study, curve);
  }
  if (names.size() < 2 && study.curves.front().points.size() < 2)
    throw NotComparable(fmt::format("A study needs two scales, and every run has {}.",
                                    study.place_of(study.curves.front().points.front())));
  compare_variants(study);
  return study;
}

}  // namespace rankfold
