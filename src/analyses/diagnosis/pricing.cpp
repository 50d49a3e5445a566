#include "analyses/diagnosis/pricing.hpp"

#include <algorithm>

#include "analyses/diagnosis/stalls.hpp"
#include "analyses/findings/finding_kind.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr double least_cost_share = 0.0075;  // Of a step.

/// Replays the root's remedies. Collective.
using Replayer = FunctionRef<std::vector<StepEnds>(const std::vector<Remedy>&)>;

double mean_step_us(const StepEnds& ends) {
  double last_us = 0;
  for (const auto& [step, end_us] : ends) last_us = std::max(last_us, end_us);
  return last_us / static_cast<double>(ends.size());
}

/// Without a replay: what the rank that gains most would gain, in the mean over steps.
double most_saved_us(const Remedy& remedy, size_t step_count) {
  std::map<StepId, double> saved_us;
  for (const Remedy::Work& work : remedy.work)
    saved_us[work.step] = std::max(saved_us[work.step], -work.spread_us - work.in_stall_us);
  double sum_us = 0;
  for (const auto& [step, most_us] : saved_us) sum_us += most_us;
  return sum_us / static_cast<double>(step_count);
}

/// The job with every suspect's cause removed but `spared`'s. Waits that we cannot trace go too: they
/// would stay at their recorded length, and so hide any gain.
Remedy all_mended(const std::vector<Suspect>& suspects, const Suspect* spared, const Remedy& hidden_waits) {
  Remedy remedy = hidden_waits;
  remedy.drops_unseen_time = true;
  for (const Suspect& suspect : suspects) {
    if (&suspect != spared) remedy.add(suspect.remedy);
  }
  return remedy;
}

void price_without_replay(Diagnosis& diagnosis, const Workload& workload) {
  const double step_us = workload.mean_step_us();
  for (Suspect& suspect : diagnosis.findings)
    suspect.cost_us = most_saved_us(suspect.remedy, workload.step_us.size());
  std::erase_if(diagnosis.findings,
                [&](const Suspect& suspect) { return !(suspect.cost_us >= least_cost_share * step_us); });
  if (diagnosis.findings.empty()) return;
  const double saved_us = most_saved_us(all_mended(diagnosis.findings, nullptr, {}), workload.step_us.size());
  diagnosis.slowdown = saved_us < step_us ? step_us / (step_us - saved_us) : unknown;
}

/// Replays the job as it was, and tells each stage's stalls for delays or for hidden waits: removing a
/// wait gains nothing, since it ends when another rank comes. Returns the delays.
Remedy replay_as_recorded(Diagnosis& diagnosis, const Workload& workload, Replayer replay) {
  Remedy stalls = find_stalls(workload);
  std::map<size_t, Remedy> by_stage;
  for (const Remedy::Work& work : stalls.work) by_stage[workload.stage_of.at(work.rank)].work.push_back(work);
  std::vector<Remedy> trials{{}, {.frees_transfers = true}};
  const size_t first_stage_trial = trials.size();
  for (auto& [stage, remedy] : by_stage) trials.push_back(std::move(remedy));
  if (!diagnosis.can_replay()) trials.clear();
  const std::vector<StepEnds> ends = replay(trials);
  if (trials.empty()) return stalls;

  diagnosis.replayed = ends[0];
  diagnosis.replayed_with_free_transfers = ends[1];
  Remedy delays;
  for (size_t trial = first_stage_trial; trial < trials.size(); ++trial) {
    const bool gains = mean_step_us(ends[trial]) < (1 - least_cost_share) * mean_step_us(ends[0]);
    (gains ? delays : diagnosis.hidden_waits).add(trials[trial]);
  }
  return delays;
}

/// Prices each suspect with the others removed, or the worst would hide the rest. Returns true if
/// one was too cheap, which changes what the others must be priced against.
bool price_by_replay(Diagnosis& diagnosis, Replayer replay) {
  std::vector<Suspect>& suspects = diagnosis.findings;
  std::vector<Remedy> trials;
  if (diagnosis.can_replay() && !suspects.empty()) {
    trials = {all_mended({}, nullptr, diagnosis.hidden_waits),
              all_mended(suspects, nullptr, diagnosis.hidden_waits)};
    for (const Suspect& suspect : suspects)
      trials.push_back(all_mended(suspects, &suspect, diagnosis.hidden_waits));
  }
  const std::vector<StepEnds> ends = replay(trials);
  if (trials.empty()) return false;

  const double mended_us = mean_step_us(ends[1]);
  bool has_changed = false;
  double unreplayed_us = 0;
  std::vector<Suspect> kept;
  for (size_t index = 0; index < suspects.size(); ++index) {
    Suspect& suspect = suspects[index];
    suspect.cost_us = mean_step_us(ends[index + 2]) - mended_us;
    const double most_us = most_saved_us(suspect.remedy, ends[1].size());
    const double least_us = least_cost_share * mended_us;
    if (!(suspect.cost_us >= least_us) && suspect.is_self_evident && diagnosis.has_blind_spots &&
        most_us >= least_us) {
      suspect.cost_us = most_us;
      suspect.numbers["is_upper_bound"] = 1;
      unreplayed_us = std::max(unreplayed_us, most_us);
    } else if (!(suspect.cost_us >= least_us)) {
      has_changed = true;
      if (suspect.last_resort.work.empty()) continue;
      suspect.remedy = std::exchange(suspect.last_resort, {});
      suspect.numbers["is_priced_as_removed"] = 1;
    }
    kept.push_back(std::move(suspect));
  }
  suspects = std::move(kept);
  if (!has_changed)
    diagnosis.slowdown =
        mean_step_us(ends[0]) /
        std::min(mended_us, mean_step_us(ends[0]) - std::min(unreplayed_us, 0.99 * mended_us));
  return has_changed;
}

}  // namespace

void find_and_price(Diagnosis& diagnosis, const Workload& workload, std::vector<Traffic> traffic,
                    const RankSites& sites, const Timelines& timelines, Communicator& processes) {
  const auto replayer = [&](const std::vector<Remedy>& remedies) {
    return replay(timelines, remedies, processes);
  };
  const Remedy delays = replay_as_recorded(diagnosis, workload, replayer);
  std::vector<Suspect>& suspects = diagnosis.findings;
  const Clues clues{workload,          sites, ComputePace(workload), delays, diagnosis.hidden_waits,
                    std::move(traffic)};
  for (const FindingKind* kind : finding_kinds()) {
    for (Suspect& suspect : kind->find(clues)) {
      suspect.kind = kind->name;
      suspects.push_back(std::move(suspect));
    }
  }
  if (!diagnosis.can_replay()) price_without_replay(diagnosis, workload);
  while (broadcast(processes, price_by_replay(diagnosis, replayer))) {
  }
  std::stable_sort(suspects.begin(), suspects.end(),
                   [](const Suspect& a, const Suspect& b) { return a.cost_us > b.cost_us; });
}

}  // namespace rankfold::diagnosis
