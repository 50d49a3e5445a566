#include "analyses/diagnosis/diagnosis_tables.hpp"

#include <fmt/core.h>

#include "analyses/findings/peer_comparison.hpp"
#include "model/schema.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

Value step_value(StepId step) { return step == unmarked_step ? Value() : Value(step); }

/// Each step's length, from the end of the one before it.
std::map<StepId, double> lengths_of(const StepEnds& ends) {
  std::map<StepId, double> lengths_us;
  double previous_us = 0;
  for (const auto& [step, end_us] : ends) lengths_us[step] = end_us - std::exchange(previous_us, end_us);
  return lengths_us;
}

double length_in(const std::map<StepId, double>& lengths_us, StepId step) {
  const auto found = lengths_us.find(step);
  return found != lengths_us.end() && found->second > 0 ? found->second : unknown;
}

void write_evidence(const Diagnosis& diagnosis, double step_us, TableStore& tables) {
  const auto findings = tables.open(schema::finding_evidence, 0);
  const auto ranks = tables.open(schema::finding_rank, 0);
  int id = 0;
  for (const Suspect& finding : diagnosis.findings) {
    auto numbers = finding.numbers;
    numbers["cost_us"] = finding.cost_us;
    numbers["step_us"] = step_us;
    numbers.try_emplace("is_upper_bound", diagnosis.can_replay() ? 0 : 1);
    ++id;
    for (const auto& [measure, value] : numbers)
      findings->add({id, finding.kind, measure, value, std::nullopt});
    for (const auto& [measure, name] : finding.names)
      findings->add({id, finding.kind, measure, std::nullopt, name});
    for (const Rank rank : finding.ranks.to_vector()) ranks->add({id, rank});
  }
  findings->commit();
  ranks->commit();
}

void write_clocks(const Diagnosis& diagnosis, const Job& job, TableStore& tables) {
  const auto rows = tables.open(schema::clock_offset, 0);
  for (const Rank rank : job.found.to_vector()) {
    const auto clock = diagnosis.clocks.find(rank);
    const bool is_aligned =
        clock != diagnosis.clocks.end() && clock->second.reference == diagnosis.clocks.begin()->first;
    const ClockLine line = is_aligned ? clock->second.line : ClockLine{unknown, unknown, unknown, unknown};
    rows->add({rank, line.offset_us, line.deviation_us, line.drift * 1e6});
  }
  rows->commit();
}

void write_efficiencies(const Diagnosis& diagnosis, const Workload& workload, TableStore& tables) {
  const auto measured_us = lengths_of(diagnosis.measured);
  const auto replayed_us = lengths_of(diagnosis.replayed);
  const auto ideal_us = lengths_of(diagnosis.replayed_with_free_transfers);
  const auto rows = tables.open(schema::step_efficiency, 0);
  auto sample = workload.samples.begin();
  for (const auto& [step, step_us] : workload.step_us) {
    double sum_us = 0;
    double most_us = 0;
    double count = 0;
    for (; sample != workload.samples.end() && sample->step == step; ++sample, ++count) {
      sum_us += sample->compute_in_job_step_us;
      most_us = std::max(most_us, sample->compute_in_job_step_us);
    }
    const double saved_us = length_in(replayed_us, step) - length_in(ideal_us, step);
    const double free_step_us =
        is_known(saved_us) ? std::min(step_us, std::max(most_us, step_us - saved_us)) : unknown;
    rows->add({step_value(step), step_us, sum_us / count / step_us, sum_us / count / most_us,
               most_us / step_us, most_us / free_step_us, free_step_us / step_us,
               length_in(replayed_us, step) / length_in(measured_us, step) - 1});
  }
  rows->commit();
}

double replay_error_of(const Diagnosis& diagnosis) {
  return diagnosis.replayed.empty()
             ? unknown
             : diagnosis.replayed.rbegin()->second / diagnosis.measured.rbegin()->second - 1;
}

void write_caveats(const Diagnosis& diagnosis, const Workload& workload, const Job& job, TableStore& tables) {
  const auto rows = tables.open(schema::caveat, 0);
  const auto add_for = [&](const char* code, const auto& is_concerned, std::string_view outcome) {
    std::vector<Rank> ranks = RankSet::first(job.world_size).to_vector();
    std::erase_if(ranks, [&](Rank rank) { return !is_concerned(rank); });
    if (!ranks.empty())
      rows->add({code, fmt::format("Rank{} {}: {}.", ranks.size() > 1 ? "s" : "", RankSet(ranks).ranges(8),
                                   outcome)});
  };
  std::vector<bool> has_times(static_cast<size_t>(job.world_size));
  for (const StepSample& sample : workload.samples) has_times[sample.rank] = true;
  add_for(
      "missing_ranks", [&](Rank rank) { return !job.found.contains(rank); },
      "no profile, so a cause there cannot be seen; waiting for them is left untraced, and costs may be too "
      "low");
  add_for(
      "no_step_times", [&](Rank rank) { return job.found.contains(rank) && !has_times[rank]; },
      "no step times, so their computing and idle time were not judged");
  add_for(
      "no_peers",
      [&](Rank rank) {
        const auto own = workload.by_rank.find(rank);
        return has_times[rank] &&
               (own == workload.by_rank.end() ||
                workload.peers.at({workload.stage_of.at(rank), workload.samples[own->second.front()].step})
                        .size() < 2);
      },
      "no peer in the same pipeline stage, so a slow rank cannot be told from a heavy stage");
  add_for(
      "quick_ranks", [set = find_quick_ranks(workload)](Rank rank) { return set.contains(rank); },
      "far less computing than most peers; either there is less work here, or all those peers are slow");
  std::vector<Rank> stalled;
  for (const Remedy::Work& work : diagnosis.hidden_waits.work) stalled.push_back(work.rank);
  add_for(
      "hidden_waits", [set = RankSet(stalled)](Rank rank) { return set.contains(rank); },
      "one long idle gap a step that does not lengthen it; it was taken for a wait that the profiler did not "
      "record");

  if (workload.step_us.size() == 1)
    rows->add({"one_step",
               "With one step, a rank that is always slow cannot be told from one that was slow by chance."});
  if (!job.layout)
    rows->add({"no_layout",
               "The profiles state no parallel layout, so peers were inferred from the groups in use."});
  if (diagnosis.call_count == 0) {
    rows->add(
        {"no_operations",
         "There are no communication operations, so waiting was not traced and costs are upper bounds."});
  } else if (diagnosis.unmatched_count > 0) {
    rows->add(
        {"unmatched_operations", fmt::format("{} of {} operations found no partner, so their waiting was not "
                                             "traced, and shows as transfer{}.",
                                             diagnosis.unmatched_count, diagnosis.call_count,
                                             diagnosis.can_replay() ? "" : "; costs are upper bounds")});
  }
  if (!diagnosis.has_traffic)
    rows->add({"no_bandwidth", "There are no bandwidth rows, so links were not judged."});
  if (const double error = replay_error_of(diagnosis); std::abs(error) > 0.05) {
    rows->add({"replay_error",
               fmt::format("The unchanged replay is {:+.0f} % off the measured time, and costs may be too.",
                           100 * error)});
  }
  rows->commit();
}

}  // namespace

void write_diagnosis(const Diagnosis& diagnosis, const Workload& workload, const RunContext& run,
                     TableStore& tables) {
  const Job& job = run.job;
  write_evidence(diagnosis, workload.mean_step_us(), tables);
  write_clocks(diagnosis, job, tables);
  write_efficiencies(diagnosis, workload, tables);
  write_caveats(diagnosis, workload, job, tables);

  std::map<std::pair<Rank, StepId>, const StepCalls*> calls;
  for (const StepCalls& step : diagnosis.calls) calls[{step.rank, step.step}] = &step;
  std::map<std::pair<Rank, StepId>, double> overlapped_us;
  for (const StepSample& sample : workload.samples) {
    if (sample.calls != nullptr && sample.calls->absent_wait_us > 0)
      overlapped_us[{sample.rank, sample.step}] = sample.overlapped_us;
  }
  const auto rows = tables.open(schema::rank_wait, 0);
  for (const WaitAccount& account : diagnosis.accounts) {
    const StepCalls& step = *calls.at({account.rank, account.step});
    // Computing hides a call's beginning, which is its wait.
    const double absent_us = std::max(0.0, step.absent_wait_us - overlapped_us[{account.rank, account.step}]);
    const bool is_traced = step.unmatched_count < step.call_count || step.absent_wait_us > 0;
    const auto known = [&](double time_us) { return is_traced ? time_us : unknown; };
    rows->add({step_value(account.step), account.rank, known(account.waited_us + absent_us),
               known(account.caused_us), known(account.untraced_us + absent_us)});
  }
  rows->commit();

  const auto text_of = [](double number) {
    return is_known(number) ? fmt::format("{:.6g}", number) : OwnedText();
  };
  run.run_info.add({"slowdown", text_of(diagnosis.slowdown)});
  run.run_info.add({"replay_error", text_of(replay_error_of(diagnosis))});
  run.run_info.add({"unmatched_operations", std::to_string(diagnosis.unmatched_count)});
}

}  // namespace rankfold::diagnosis
