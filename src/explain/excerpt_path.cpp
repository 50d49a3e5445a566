#include "explain/excerpt_path.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

using graph::PathStay;

constexpr size_t most_stays = 2000;  // In a window: more than a screen has pixels.

/// Each run of short stays becomes one, of the rank that has most of it. Takes them in order.
std::vector<PathStay> with_short_stays_joined(const std::vector<PathStay>& stays, double least_us) {
  std::vector<PathStay> joined;
  for (auto stay = stays.begin(); stay != stays.end();) {
    PathStay run = *stay;
    std::map<Rank, double> times_us;
    do {
      times_us[stay->rank] += stay->end_us - stay->start_us;
      run.end_us = (stay++)->end_us;
    } while (stay != stays.end() && stay->end_us - run.start_us < least_us);
    run.rank = std::max_element(times_us.begin(), times_us.end(), [](auto& a, auto& b) {
                 return a.second < b.second;
               })->first;
    joined.push_back(run);
  }
  return joined;
}

std::vector<PathStay> stays_within(StepId first_step, const ExcerptWindow& window,
                                   const std::vector<PathStay>& all) {
  const double length_us = window.end_us - window.start_us;
  std::vector<PathStay> stays;
  for (const PathStay& stay : all) {
    const auto step = window.step_starts_us.find(stay.step);
    if (step == window.step_starts_us.end()) continue;
    const auto cut_us = [&](double time_us) {
      return std::clamp(step->second - window.start_us + time_us, 0.0, length_us);
    };
    if (cut_us(stay.start_us) < cut_us(stay.end_us))
      stays.push_back({first_step, stay.rank, cut_us(stay.start_us), cut_us(stay.end_us)});
  }
  return stays.size() <= most_stays ? stays : with_short_stays_joined(stays, 2 * length_us / most_stays);
}

}  // namespace

std::vector<PathStay> cut_path(const ExcerptWindows& windows, std::span<const PathStay> own_stays,
                               Communicator& processes) {
  std::vector<StepId> steps;
  for (const auto& [first_step, window] : windows) {
    for (const auto& [step, start_us] : window.step_starts_us) steps.push_back(step);
  }
  steps = broadcast(processes, std::move(steps));
  std::vector<PathStay> all;
  std::copy_if(own_stays.begin(), own_stays.end(), std::back_inserter(all), [&](const PathStay& stay) {
    return std::find(steps.begin(), steps.end(), stay.step) != steps.end();
  });
  all = concatenate(processes, std::move(all));
  sort_items(all, [](const PathStay& a, const PathStay& b) {
    return std::tie(a.step, a.start_us) < std::tie(b.step, b.start_us);
  });
  std::vector<PathStay> cut;
  for (const auto& [first_step, window] : windows) append(cut, stays_within(first_step, window, all));
  return cut;
}

}  // namespace rankfold::diagnosis
