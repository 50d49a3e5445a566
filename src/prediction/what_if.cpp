#include "prediction/what_if.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "graph/even_work.hpp"
#include "parallel/launch.hpp"
#include "pipeline/analysis_set.hpp"
#include "pipeline/capture_choice.hpp"
#include "pipeline/discovery.hpp"
#include "pipeline/earlier_cycles.hpp"
#include "pipeline/rank_reading.hpp"
#include "prediction/edits.hpp"
#include "prediction/merged_job.hpp"
#include "study/merge_options.hpp"
#include "support/sorting.hpp"

namespace rankfold::prediction {
namespace {

class NoTables final : public TableStore {
 public:
  std::unique_ptr<RowSink> open(const Table& /*table*/, int32_t /*position*/) override {
    return std::make_unique<NoRows>();
  }

 private:
  struct NoRows final : RowSink {
    void add_row(std::span<const Value> /*row*/) override {}
    void commit() override {}
  };
};

Plan plan_for(const Question& question, const std::map<std::string, OwnedText>& run_info) {
  MergeOptions options = reading_options_in(run_info);
  if (question.needs_timelines()) options.modes = {"budget"};
  Plan plan(std::move(options));
  plan.recall(run_info);
  for (const Question::Target& target : question.targets) {
    if (target.kernels) plan.reading.patterns.scaled.push_back(*target.kernels);
  }
  return plan;
}

Captures open_again(const Plan& plan, Communicator& processes, const Workers& workers,
                    Collector<Issue>& issues) {
  on_root(processes, [&] {
    for (const std::string& input :
         plan.options.is_node_local ? std::vector<std::string>() : plan.options.inputs) {
      if (std::error_code absent; !std::filesystem::exists(input, absent))
        throw std::runtime_error(
            fmt::format("the profiles are no longer at {}, and a replay needs them", printable(input)));
    }
  });
  const auto host = plan.options.is_node_local ? processes.of_this_host() : nullptr;
  Communicator& sharers = host ? *host : processes;
  std::vector<Source> sources = discover(plan.options.inputs, plan.reading, sharers, workers, issues);
  return open_sources(assign(std::move(sources), plan.reading, false, sharers), plan.reading, workers,
                      issues);
}

template <class Key>
std::vector<std::pair<Key, double>> largest_first(const std::map<Key, double>& times_us) {
  std::vector<std::pair<Key, double>> all(times_us.begin(), times_us.end());
  sort_items(all, [](auto& a, auto& b) { return a.second > b.second; });
  return all;
}

std::vector<std::string> caveats_of(const diagnosis::Diagnosis& diagnosis) {
  std::vector<std::string> caveats;
  if (diagnosis.has_blind_spots)
    caveats.emplace_back(
        "Some ranks or calls are not in the replay. Waiting for them counts as transfer, and keeps its "
        "length when work "
        "changes.");
  if (std::abs(diagnosis.replay_error()) > diagnosis::most_replay_error)
    caveats.push_back(
        fmt::format("The unchanged replay is {:+.0f} % off the measured time, and this may be too.",
                    100 * diagnosis.replay_error()));
  return caveats;
}

/// Collective, and every process gets it.
WhatIfResult replay_edited(const graph::Edit& edit, const diagnosis::Diagnosed& job, const RunContext& run) {
  Communicator& processes = run.processes;
  if (broadcast(processes, edit.rules.evens_work)) graph::find_even_work(job.graph, job.workload.stages, run);
  graph::PathTraces traces{.is_of_edit = true};
  const graph::StepEnds ends = graph::replay(job.graph, {edit}, run, &traces).front();
  const std::map<StepId, double> lengths_us = graph::lengths_of(ends);
  const double whole_us = ends.empty() ? 0 : ends.rbegin()->second;
  const double step_us = job.workload.mean_step_us();
  const double predicted_us =
      std::max(0.0, step_us - diagnosis::price_us(job.diagnosis.replayed_as_priced, ends));
  std::map<std::string, double> by_cause_us;
  std::map<Rank, double> by_rank_us;
  for (const graph::PathPart& part : graph::walk_critical_path(job.graph, traces, lengths_us, run)) {
    const double time_us = part.time_us * predicted_us / whole_us;
    by_cause_us[part.is_mixed ? "compute_and_idle" : std::string(name_of(part.cause))] += time_us;
    by_rank_us[part.rank] += time_us;
  }
  WhatIfResult result{broadcast(processes, step_us), broadcast(processes, predicted_us),
                      broadcast(processes, job.workload.has_steps())};
  for (const auto& [cause, time_us] : largest_first(broadcast(processes, by_cause_us)))
    result.path_causes.push_back({cause, time_us});
  for (const auto& [rank, time_us] : largest_first(broadcast(processes, by_rank_us)))
    result.path_ranks.push_back({rank, time_us});
  result.caveats = broadcast(processes, caveats_of(job.diagnosis));
  return result;
}

}  // namespace

WhatIfResult run_what_if(const WhatIfOptions& options, Communicator& processes) {
  const Question question(options);
  const auto serially = [&](FunctionRef<void()> step) { on_root(processes, step); };
  MergedJob merged;
  serially([&] { merged = MergedJob(options.database); });
  const Plan plan = plan_for(question, broadcast(processes, merged.run_info));
  const int planned_count = plan_threads(processes).thread_count;
  const Workers workers(options.thread_count > 0 ? options.thread_count : planned_count);

  Collector<Issue> reported_by_the_merge;
  Collector<std::pair<std::string, OwnedText>> stored_by_the_merge;
  Captures captures = open_again(plan, processes, workers, reported_by_the_merge);
  const CaptureSelection chosen = choose_captures(captures, plan, processes, workers, serially);
  const RunContext run{chosen.job,
                       chosen.sites,
                       processes,
                       workers,
                       reported_by_the_merge,
                       stored_by_the_merge,
                       plan.options,
                       nullptr,
                       plan.reading.patterns.scaled};
  AnalysisSet analyses(products<diagnosis::Diagnosed>(), run);
  const EarlierCycles cycles(captures, chosen.uses, plan.reading, workers);
  workers.for_each(captures.size(), [&](size_t index) {
    const CaptureUse& use = chosen.uses[index];
    NoTables tables;
    Issues issues;
    if (use.rank && !use.is_companion)
      read_rank(cycles.with(std::exchange(captures[index], {}), use), *use.rank, analyses, plan.options.step,
                tables, issues);
  });
  analyses.combine();
  serially([&] { merged.check(chosen.job.found, analyses.product<JobSteps>()); });
  const auto& job = analyses.product<diagnosis::Diagnosed>();
  return replay_edited(edit_for(question, job, analyses.product<UsedGroups>(), run), job, run);
}

}  // namespace rankfold::prediction
