#include "align/phases.hpp"

#include <fmt/format.h>

#include <numeric>

#include "analysis/interval_index.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

/// For each kind of slice, its phase, by falling time. Slight kinds go with the longest.
std::vector<uint32_t> phases_of_kinds(const std::vector<double>& times_us) {
  constexpr uint32_t most_phases = 8;
  constexpr double least_share = 0.02;
  std::vector<uint32_t> order(times_us.size());
  std::iota(order.begin(), order.end(), 0);
  sort_items(order, [&](uint32_t a, uint32_t b) { return times_us[a] > times_us[b]; });
  const double whole_us = std::accumulate(times_us.begin(), times_us.end(), 0.0);
  std::vector<uint32_t> phases(times_us.size());
  for (uint32_t place = 0; place < std::min<size_t>(most_phases, order.size()); ++place)
    phases[order[place]] = times_us[order[place]] >= least_share * whole_us ? place : 0;
  return phases;
}

}  // namespace

JobPhases::JobPhases(const JobBoundaries& job, const OwnSteps& leader,
                     const std::map<StepId, double>& evaluations_us) {
  const Course& course = leader.course;
  double steps_us = 0;
  double sound_us = 0;
  double outside_us = 0;
  for (const auto& [id, step] : job.steps) {
    (step.flaw == StepFlaw::outside_window ? outside_us : steps_us) +=
        step.flaw == StepFlaw::absurd ? 0 : known_or(step.length_us, 0);
    sound_us += step.is_set_aside || id == unmarked_step ? 0 : known_or(step.length_us, 0);
  }
  double evaluation_us = 0;
  for (const auto& [id, time_us] : evaluations_us)
    evaluation_us +=
        job.steps.at(id).flaw == StepFlaw::evaluation ? std::min(time_us, job.steps.at(id).length_us) : 0;
  if (course.slices.empty()) {
    all = {{course.is_training ? "training" : "phase_1", 0, steps_us - evaluation_us}};
    for (const auto& [id, step] : job.steps) of_steps[id] = 0;
  } else {
    add_by_calls(job, leader, steps_us);
  }
  for (const auto& [id, phase] : of_steps)
    all[phase].step_count += id != unmarked_step && job.steps.at(id).flaw != StepFlaw::outside_window ? 1 : 0;
  const auto add = [&](const char* name, double time_us) {
    if (time_us > 0) all.push_back({name, 0, time_us});
  };
  add("evaluation", evaluation_us);
  // A profiler's schedule begins and ends with a step, whatever else it records.
  if (!leader.bounds.empty() && course.end_ns != 0 &&
      (course.is_whole || course.source != StepSource::marked)) {
    const double before_us = std::max(0.0, microseconds_of(leader.bounds.front().start_ns - course.start_ns));
    const double after_us = std::max(0.0, microseconds_of(course.end_ns - leader.bounds.back().end_ns));
    outside_us += before_us + after_us;
    if (course.is_whole || course.source != StepSource::none) {
      add("start_up", before_us);
      add("shutdown", after_us);
    }
  }
  covered_share = quotient(sound_us, steps_us + outside_us);
}

void JobPhases::add_by_calls(const JobBoundaries& job, const OwnSteps& leader, double whole_us) {
  const Course& course = leader.course;
  std::vector<Interval> steps;
  steps.reserve(leader.bounds.size());
  for (const StepBounds& step : leader.bounds) steps.push_back({no_symbol, step.start_ns, step.end_ns});
  const IntervalIndex index(steps);
  std::vector<double> kinds_us(course.kinds.size());
  std::vector<std::map<uint32_t, double>> kinds_in_steps_us(steps.size());
  int64_t start_ns = 0;
  for (const Slice& slice : course.slices) {
    std::pair<double, StepId> home{0,
                                   slices.steps.empty() ? leader.bounds.front().step : slices.steps.back()};
    const Interval span{no_symbol, std::exchange(start_ns, slice.end_ns),
                        &slice == &course.slices.back() ? INT64_MAX : slice.end_ns};
    index.for_each_part(span, [&](size_t step, const Interval& part) {
      const JobBoundaries::Step& whole = job.steps.at(leader.bounds[step].step);
      if (whole.flaw == StepFlaw::outside_window) return;
      const double time_us =
          known_or(whole.length_us * quotient(static_cast<double>(part.duration_ns()),
                                              static_cast<double>(steps[step].duration_ns())),
                   0);
      kinds_us[slice.kind] += time_us;
      kinds_in_steps_us[step][slice.kind] += time_us;
      if (time_us > home.first) home = {time_us, leader.bounds[step].step};
    });
    slices.steps.push_back(home.second);
  }
  const std::vector<uint32_t> phases = phases_of_kinds(kinds_us);
  all.resize(*std::max_element(phases.begin(), phases.end()) + 1);
  const double scale =
      known_or(quotient(whole_us, std::accumulate(kinds_us.begin(), kinds_us.end(), 0.0)), 0);
  std::vector<double> longest_us(all.size(), -1);
  for (size_t kind = 0; kind < phases.size(); ++kind) {
    Phase& phase = all[phases[kind]];
    phase.name = fmt::format("phase_{}", phases[kind] + 1);
    phase.time_us += scale * kinds_us[kind];
    if (kinds_us[kind] > longest_us[phases[kind]])
      std::tie(phase.calls, longest_us[phases[kind]]) = std::pair(course.kinds[kind], kinds_us[kind]);
  }
  for (const Slice& slice : course.slices) slices.phases.push_back(phases[slice.kind]);
  for (const auto& [id, step] : job.steps) of_steps[id] = 0;
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto most = std::max_element(kinds_in_steps_us[step].begin(), kinds_in_steps_us[step].end(),
                                       [](auto& a, auto& b) { return a.second < b.second; });
    if (most != kinds_in_steps_us[step].end()) of_steps[leader.bounds[step].step] = phases[most->first];
  }
  slices.are_rounds = course.rhythm != 0;
}

}  // namespace rankfold
