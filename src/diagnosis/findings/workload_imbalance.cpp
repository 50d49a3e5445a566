#include "diagnosis/findings/finding_kind.hpp"
#include "diagnosis/findings/work_or_speed.hpp"

namespace rankfold::diagnosis {
namespace {

std::vector<Suspect> find_rotating_excess(const Clues& clues) {
  const Workload& workload = clues.workload;
  const std::vector<double>& fair_us = clues.pace.fair_us;
  Suspect suspect{.remedy = {.rules = {.evens_work = true}}, .cause = Cause::compute};
  std::map<StepId, std::pair<double, Rank>> latest;  // The greatest excess, and whose it is.
  for (const auto& [key, peers] : workload.peers) {
    const std::vector<double> values_us = measured(peers, [&](size_t i) { return fair_us[i]; });
    const double usual_us = lower_median(values_us);
    const double even_us = mean(values_us);
    for (const size_t index : peers) {
      const StepSample& sample = workload.samples[index];
      latest[sample.step] = std::max(latest[sample.step], {fair_us[index] / usual_us - 1, sample.rank});
      suspect.remedy.changes.emplace_back(sample.rank, sample.step, Cause::compute, even_us - fair_us[index]);
    }
  }
  // The greatest of many normal values lies about this many deviations out.
  const double by_chance =
      std::sqrt(2 * std::log(static_cast<double>(std::max<size_t>(2, workload.by_rank.size()))));
  const double threshold =
      std::max(least_rotating_excess, (by_chance + 2) * std::min(clues.pace.noise, most_noise));
  std::vector<double> excesses;
  std::vector<Rank> late_ranks;
  std::vector<size_t> late_samples;
  std::vector<size_t> usual_samples;
  for (const auto& [step, worst] : latest) {
    if (worst.first <= threshold) continue;
    excesses.push_back(worst.first);
    late_ranks.push_back(worst.second);
    late_samples.push_back(workload.index_of(worst.second, step));
    const std::vector<size_t>& peers = workload.peers.at({workload.stage_of.at(worst.second), step});
    const double usual_us = lower_median(measured(peers, [&](size_t i) { return fair_us[i]; }));
    std::copy_if(peers.begin(), peers.end(), std::back_inserter(usual_samples),
                 [&](size_t i) { return fair_us[i] <= usual_us; });
  }
  const RankSet different(late_ranks);
  if (different.size() < 2 ||
      static_cast<double>(excesses.size()) < lasting_share * static_cast<double>(latest.size()) ||
      is_work_even(workload, mean(excesses)))
    return {};
  suspect.numbers = {{"uneven_steps", static_cast<double>(excesses.size())},
                     {"steps", static_cast<double>(latest.size())},
                     {"excess", mean(excesses)},
                     {"late_rank_count", different.size()}};
  suspect.names["late_ranks"] = different.ranges(4);
  if (compare_work(suspect, workload, late_samples, usual_samples, mean(excesses)) != Reading::more_work)
    suspect.numbers["is_work_in_doubt"] = 1;
  const auto worst =
      std::max_element(latest.begin(), latest.end(), [](auto& a, auto& b) { return a.second < b.second; });
  const Rank rank = worst->second.second;
  suspect.contrast = {{rank, {worst->first}},
                      {rank, workload.steps_of(rank, [&](StepId step) { return step != worst->first; })}};
  return {suspect};
}

std::vector<Suspect> find_workload_imbalance(const Clues& clues) {
  std::vector<Suspect> suspects = find_rotating_excess(clues);
  if (const auto& edges = clues.pace.uneven_edges) suspects.push_back(*edges);
  return suspects;
}

}  // namespace

extern const FindingKind workload_imbalance_kind{"workload_imbalance", find_workload_imbalance};

}  // namespace rankfold::diagnosis
