#include "study/gates/scaling_loss.hpp"

#include <fmt/format.h>

#include "study/gates/changes.hpp"
#include "study/gates/document.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr double least_loss_share = 0.1;  // Of the loss; less explains little.

/// Mean times in a step by name, of runs that all record these kinds.
std::map<std::string, double> mean_costs(const Repeats& side, std::initializer_list<const char*> kinds) {
  std::map<std::string, double> means_us;
  for (const RunTimes& times : side.runs) {
    for (const std::string kind : kinds) {
      if (!times.run->costs.contains(kind)) continue;
      for (const auto& [key, cost] : times.run->costs.at(kind))
        means_us[cost.title.empty() ? key : cost.title] +=
            cost.mean_us / static_cast<double>(side.runs.size());
    }
  }
  return means_us;
}

/// The one that is furthest over its ideal time, and that time.
std::pair<double, std::string> most_over_ideal(const Repeats& reference, const Repeats& point,
                                               double ideal_gain, std::initializer_list<const char*> kinds) {
  std::map<std::string, double> before_us = mean_costs(reference, kinds);
  std::pair<double, std::string> most;
  for (const auto& [name, time_us] : mean_costs(point, kinds))
    most = std::max(most, {time_us - before_us[name] / ideal_gain, name});
  return most;
}

}  // namespace

std::string explain_loss(const Repeats& reference, const Repeats& point, double ideal_gain) {
  const double step_us = point.mean_of(&RunTimes::step_us);
  const double loss_us = step_us - reference.mean_of(&RunTimes::step_us) / ideal_gain;
  const double least_us = least_loss_share * loss_us;
  const Changes changes(reference, point);
  std::vector<std::pair<double, std::string>> grown;
  for (const Change& cause : changes.causes.empty() ? changes.parts : changes.causes)
    grown.emplace_back(cause.new_us - cause.base_us / ideal_gain, cause.name);
  sort_items(grown, std::greater<>());
  auto main = most_over_ideal(reference, point, ideal_gain, {"finding", "bottleneck"});
  if (2 * main.first < loss_us && !grown.empty()) main = grown.front();
  std::vector<std::string> sentences;
  if (main.first > least_us)
    sentences.push_back(fmt::format(
        "Behind the loss is {}, which takes {} more than with ideal scaling, where a step takes {} more.",
        main.second, readable_time(main.first), readable_time(loss_us)));
  grown.push_back(most_over_ideal(reference, point, ideal_gain, {"operation"}));
  std::vector<std::string> named;
  for (const auto& [excess_us, name] : grown) {
    if (excess_us > least_us) named.push_back(fmt::format("{} {}", name, signed_time(excess_us)));
  }
  if (!named.empty())
    sentences.push_back(fmt::format("Beyond ideal scaling, a step has {}.", join(named, ", ")));
  return join(sentences, " ");
}

}  // namespace rankfold
