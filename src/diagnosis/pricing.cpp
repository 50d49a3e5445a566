#include "diagnosis/pricing.hpp"

#include <algorithm>

#include "diagnosis/findings/finding_kind.hpp"
#include "diagnosis/findings/load_balance.hpp"
#include "diagnosis/findings/pauses.hpp"
#include "diagnosis/findings/serving.hpp"
#include "diagnosis/long_gaps.hpp"
#include "graph/even_work.hpp"
#include "support/memory.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

using graph::Edit;
using graph::Replayer;
using graph::StepEnds;

/// The top of a range: all the extra time of the rank that has most, in the mean over steps.
double top_of_range_us(const Suspect& suspect, const Workload& workload) {
  std::map<std::pair<StepId, Rank>, std::array<double, 2>> own_us;  // Of computing, and of the rest.
  for (const Edit::Change& change : suspect.remedy.changes)
    own_us[{change.step, change.rank}].at(change.cause == Cause::compute ? 0 : 1) -= change.time_us;
  std::map<StepId, double> saved_us;
  for (const auto& [key, times_us] : own_us) {
    const double idle_us = workload.samples[workload.index_of(key.second, key.first)].times.idle_us;
    saved_us[key.first] = std::max(saved_us[key.first], times_us[0] + std::min(times_us[1], idle_us));
  }
  double sum_us = suspect.most_saved_us;
  for (const auto& [step, most_us] : saved_us) sum_us += most_us;
  return sum_us / static_cast<double>(workload.step_us.size());
}

/// Waits that we cannot trace would stay at their recorded length, and so hide any gain.
Edit without_unseen_time(Edit edit) {
  edit.rules.drops_unseen_time = true;
  return edit;
}

std::vector<double> long_gap_of_each_sample(const Workload& workload, const Edit& removal) {
  std::vector<double> gaps_us(workload.samples.size());
  for (const Edit::Change& change : removal.changes)
    gaps_us[workload.index_of(change.rank, change.step)] = -change.time_us;
  return gaps_us;
}

/// Replays the job as it was, and tells each stage's long gaps for delays or for hidden waits: removing a
/// wait gains nothing, since it ends when another rank comes. Returns the delays.
Edit replay_as_recorded(Diagnosis& diagnosis, const Workload& workload, const graph::JobGraph& graph,
                        const RunContext& run) {
  Edit gaps = find_long_gaps(workload);
  std::map<size_t, Edit> by_stage;
  for (const Edit::Change& change : gaps.changes)
    by_stage[workload.stage_of.at(change.rank)].changes.push_back(change);
  std::vector<Edit> trials{{},
                           {.rules = {.drops_unexplained_time = true}},
                           {.rules = {.transfer_factor = 0}},
                           without_unseen_time({})};
  const size_t first_stage_trial = trials.size();
  for (auto& [stage, edit] : by_stage) trials.push_back(without_unseen_time(std::move(edit)));
  graph::PathTraces traces;
  const std::vector<StepEnds> ends = graph::replay(graph, trials, run, &traces);
  diagnosis.critical_path =
      graph::walk_critical_path(graph, traces, workload.all_step_us, run, &diagnosis.own_path_stays);
  diagnosis.replayed_as_priced = ends[0];
  diagnosis.replayed = ends[1];
  if (!diagnosis.has_meetings()) return gaps;
  diagnosis.replayed_with_free_transfers = ends[2];
  Edit delays;
  for (size_t trial = first_stage_trial; trial < trials.size(); ++trial) {
    const bool gains = price_us(ends[3], ends[trial]) > least_cost_share * graph::mean_step_us(ends[3]);
    (gains ? delays : diagnosis.hidden_waits).add(trials[trial]);
  }
  return delays;
}

/// A suspect rests on its ranks' own times, so a replay with blind spots can only bound its cost from below.
void widen_to_range(Suspect& suspect, double most_us, double least_us) {
  if (most_us < std::max(least_us, least_spread * suspect.cost_us)) return;
  suspect.numbers["least_cost_us"] = std::max(0.0, suspect.cost_us);
  suspect.numbers["most_cost_us"] = most_us;
  if (suspect.cost_us >= least_us) return;
  suspect.cost_us = most_us;
  suspect.numbers["is_upper_bound"] = 1;
}

Edit all_mended(const Diagnosis& diagnosis, const Suspect* spared = nullptr) {
  Edit edit = diagnosis.hidden_waits;
  for (const Suspect& suspect : diagnosis.findings) {
    if (&suspect != spared) edit.add(suspect.remedy);
  }
  return edit;
}

/// Prices each suspect with the others removed, or the worst would hide the rest. Returns true if
/// one was too cheap, which changes what the others must be priced against.
bool price_suspects(Diagnosis& diagnosis, const Workload& workload, Replayer replay) {
  std::vector<Suspect>& suspects = diagnosis.findings;
  std::vector<Edit> trials;
  if (!suspects.empty())
    trials = {without_unseen_time(diagnosis.hidden_waits), without_unseen_time(all_mended(diagnosis))};
  for (const Suspect& suspect : suspects)
    trials.push_back(without_unseen_time(all_mended(diagnosis, &suspect)));
  size_t next_other = trials.size();
  for (size_t index = 0; index < suspects.size(); ++index) {
    if (!suspects[index].other_remedy) continue;
    trials.push_back(trials[index + 2]);
    trials.back().add(suspects[index].other_remedy.value_or(Edit()));
  }
  const std::vector<StepEnds> ends = replay(std::move(trials));
  if (suspects.empty()) return false;

  const double mended_us = graph::mean_step_us(ends[1]);
  const double least_us = least_cost_share * mended_us;
  double saved_us = std::max(0.0, price_us(ends[0], ends[1]));
  for (size_t index = 0; index < suspects.size(); ++index) {
    Suspect& suspect = suspects[index];
    for (const char* measure : {"least_cost_us", "most_cost_us", "is_upper_bound"})
      suspect.numbers.erase(measure);
    suspect.cost_us = std::max(0.0, price_us(ends[index + 2], ends[1]));
    if (suspect.other_remedy)
      suspect.numbers["other_cost_us"] = price_us(ends[index + 2], ends[next_other++]);
    if (diagnosis.has_blind_spots) widen_to_range(suspect, top_of_range_us(suspect, workload), least_us);
    if (suspect.numbers.contains("is_upper_bound")) saved_us = std::max(saved_us, suspect.cost_us);
  }
  // Either reading may be the true one.
  const auto is_cheap = [&](Suspect& suspect) {
    return !(suspect.cost_us >= least_us ||
             (suspect.other_remedy && suspect.numbers["other_cost_us"] >= least_us));
  };
  if (std::erase_if(suspects, is_cheap) > 0) return true;
  const double step_us = workload.mean_step_us();
  diagnosis.slowdown = saved_us < step_us ? step_us / (step_us - saved_us) : unknown;
  return false;
}

std::vector<Suspect> suspects_in(const Diagnosis& diagnosis, const Workload& workload, const Edit& delays,
                                 SiftedTraffic traffic, const RunContext& run) {
  if (!workload.sliced_ranks.empty()) return find_load_imbalance(workload);
  Clues clues{.workload = workload,
              .sites = run.sites,
              .long_gaps_us = long_gap_of_each_sample(workload, delays),
              .hidden_waits_us = long_gap_of_each_sample(workload, diagnosis.hidden_waits),
              .traffic = std::move(traffic),
              .has_blind_spots = diagnosis.has_blind_spots,
              .layout = run.job.layout};
  if (!workload.served.empty()) return find_in_server(std::move(clues));
  clues.pace = ComputePace(workload);
  clues.pauses = find_pauses(workload, clues.hidden_waits_us);
  std::vector<Suspect> suspects;
  for (const FindingKind* kind : finding_kinds()) append(suspects, suspects_of(*kind, clues));
  return suspects;
}

}  // namespace

void find_suspects(Diagnosis& diagnosis, const Workload& workload, SiftedTraffic traffic,
                   graph::JobGraph& graph, const RunContext& run) {
  Communicator& processes = run.processes;
  const Edit delays = replay_as_recorded(diagnosis, workload, graph, run);
  release_freed_memory();
  diagnosis.findings = suspects_in(diagnosis, workload, delays, std::move(traffic), run);
  release_freed_memory();
  diagnosis.all_remedies = all_mended(diagnosis);
  if (broadcast(processes, diagnosis.all_remedies.rules.evens_work))
    graph::find_even_work(graph, workload.stages, run);
}

std::vector<StepEnds> price_findings(Diagnosis& diagnosis, const Workload& workload,
                                     const graph::JobGraph& graph, std::vector<Edit> others,
                                     const RunContext& run) {
  std::vector<StepEnds> others_ends;
  const auto replayer = [&](std::vector<Edit> edits) {
    const size_t own_count = edits.size();
    append(edits, std::exchange(others, {}));
    std::vector<StepEnds> ends = graph::replay(graph, edits, run);
    for (size_t index = own_count; index < ends.size(); ++index)
      others_ends.push_back(std::move(ends[index]));
    return ends;
  };
  while (broadcast(run.processes, price_suspects(diagnosis, workload, replayer))) {
  }
  sort_by(diagnosis.findings, [](const Suspect& own) { return -own.cost_us; });
  return others_ends;
}

}  // namespace rankfold::diagnosis
