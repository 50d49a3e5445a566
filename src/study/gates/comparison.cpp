#include "study/gates/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/collector.hpp"

namespace rankfold {
namespace {

using Change = Comparison::Change;

std::vector<Change> split_change(const Repeats& base, const Repeats& now) {
  std::vector<Change> parts;
  for (size_t part = 0; part < part_names.size(); ++part) {
    parts.push_back(
        {"part", std::string(part_names.at(part)), base.parts_us().at(part), now.parts_us().at(part)});
  }
  if (base.has_waits() && now.has_waits()) return parts;
  parts[transfer_part] = {"part", "communication", parts[transfer_part].base_us + parts[waiting_part].base_us,
                          parts[transfer_part].new_us + parts[waiting_part].new_us};
  parts.erase(parts.begin() + waiting_part);
  return parts;
}

/// Waiting, as in a pipeline's bubble, grows with the work that is waited for. So each other part takes its
/// share of that growth, and waiting answers only for the excess.
std::string main_part_of(const std::vector<Change>& parts) {
  double step_us = 0;
  double work_us = 0;
  double change_us = 0;
  for (const Change& part : parts) {
    step_us += part.base_us;
    work_us += part.name == "waiting" ? 0 : part.base_us;
    change_us += part.new_us - part.base_us;
  }
  std::map<std::string, double> effects_us{{"waiting", change_us}};
  for (const Change& part : parts) {
    if (part.name == "waiting") continue;
    effects_us[part.name] = (part.new_us - part.base_us) * quotient(step_us, work_us);
    effects_us["waiting"] -= effects_us[part.name];
  }
  return std::max_element(
             effects_us.begin(), effects_us.end(),
             [&](const auto& a, const auto& b) { return a.second * change_us < b.second * change_us; })
      ->first;
}

/// Nothing unless every run recorded costs of this kind.
std::optional<RunSample::Costs> mean_costs(const Repeats& repeats, const std::string& kind) {
  RunSample::Costs means_us;
  for (const RunTimes& times : repeats.runs) {
    const auto costs = times.run->costs.find(kind);
    if (costs == times.run->costs.end()) return std::nullopt;
    for (const auto& [name, cost_us] : costs->second)
      means_us[name] += cost_us / static_cast<double>(repeats.runs.size());
  }
  return means_us;
}

std::vector<Change> movers_of(const Comparison& comparison, const std::string& kind) {
  constexpr size_t most_movers = 5;
  const double least_us = 0.01 * comparison.base_runs.mean_of(&RunTimes::step_us);
  auto base_us = mean_costs(comparison.base_runs, kind);
  auto new_us = mean_costs(comparison.new_runs, kind);
  if (!base_us || !new_us) return {};
  for (const auto& [name, cost_us] : *base_us) new_us->try_emplace(name, 0);
  std::vector<Change> movers;
  for (const auto& [name, cost_us] : *new_us) {
    if (std::abs(cost_us - (*base_us)[name]) >= least_us)
      movers.push_back({kind, name, (*base_us)[name], cost_us});
  }
  std::stable_sort(movers.begin(), movers.end(), [](const Change& a, const Change& b) {
    return std::abs(a.new_us - a.base_us) > std::abs(b.new_us - b.base_us);
  });
  movers.resize(std::min(movers.size(), most_movers));
  for (Change& mover : movers) {
    for (const RunTimes& times : comparison.new_runs.runs) {
      if (kind == "finding" && times.run->evidence.contains(mover.name))
        mover.evidence = times.run->evidence.at(mover.name);
    }
  }
  return movers;
}

}  // namespace

Comparison compare_runs(const Runs& base_runs, const Runs& new_runs, const GateOptions& options) {
  Comparison comparison{.tolerance_percent = options.tolerance_percent};
  Runs all = base_runs;
  append(all, new_runs);
  const RankSet ranks = shared_ranks(all, options, comparison.gate);
  comparison.base_runs = measure_repeats(base_runs, ranks, options, comparison.gate);
  comparison.new_runs = measure_repeats(new_runs, ranks, options, comparison.gate);
  for (const RunSample* run : new_runs) {
    if (std::any_of(base_runs.begin(), base_runs.end(),
                    [&](auto* base) { return base->input_id == run->input_id; }))
      comparison.gate.notes.push_back(run->path +
                                      " is the same capture as one of the base, so it can show no change.");
  }
  comparison.ratio = ConfidenceInterval::of_logarithm(comparison.new_runs.log_step_us() -
                                                      comparison.base_runs.log_step_us());
  comparison.parts = split_change(comparison.base_runs, comparison.new_runs);
  if (comparison.ratio.low > 1 || comparison.ratio.high < 1)
    comparison.main_part = main_part_of(comparison.parts);
  for (const char* kind : {"finding", "operator", "operation", "group"})
    append(comparison.movers, movers_of(comparison, kind));

  Check check = check_step_time("step time", comparison.ratio, options.tolerance_percent);
  if (!comparison.main_part.empty())
    check.detail += fmt::format(" Most of it goes back to {}.", comparison.main_part);
  comparison.gate.checks.push_back(std::move(check));
  return comparison;
}

}  // namespace rankfold
