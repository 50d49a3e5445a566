#include "diagnosis/workload.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold::diagnosis {

namespace {

std::vector<StepCalls> calls_in(const graph::JobGraph& graph) {
  std::vector<StepCalls> calls;
  for (const graph::RankGraph& own : graph.own) {
    if (own.channels.empty()) continue;
    for (const graph::GraphStep& step : own.steps) calls.push_back(step.calls);
  }
  return calls;
}

HostWork host_work_of(const graph::RankGraph& own) {
  std::vector<ByCause<double>> times_us(own.steps.size());
  for (const graph::Node& node : own.nodes) {
    if (node.cause >= Cause::copy) times_us[node.step][node.cause] += node.work_us;
  }
  std::map<StepId, size_t> indexes;
  for (size_t index = 0; index < own.steps.size(); ++index) indexes[own.steps[index].calls.step] = index;
  std::vector<StepId> steps;
  std::vector<ByCause<double>> sorted_us;
  for (const auto& [step, index] : indexes) {
    steps.push_back(step);
    sorted_us.push_back(times_us[index]);
  }
  return {own.rank, own.replays_graphs, CauseRows(std::move(steps), sorted_us)};
}

/// Collective.
std::vector<HostWork> gather_host_work(const graph::JobGraph& graph, const RunContext& run) {
  Collector<HostWork> all;
  run.workers.for_each_of_many(graph.own.size(), [&](size_t index) {
    if (graph.own[index].form == graph::RankGraph::Form::tracks) all.add(host_work_of(graph.own[index]));
  });
  return gather_sorted(run, all, [](const HostWork& a, const HostWork& b) { return a.rank < b.rank; });
}

std::vector<SlicedRank> sliced_ranks_in(const graph::JobGraph& graph) {
  std::vector<SlicedRank> all;
  for (const graph::RankGraph& own : graph.own) {
    std::vector<double> sums_us(own.slice_ends.size() + 1);
    for (uint32_t index = 0, slice = 0; index < own.nodes.size(); ++index) {
      slice = own.slice_of(index, slice);
      const graph::Node& node = own.nodes[index];
      if (node.cause == Cause::compute && node.hold != graph::Hold::not_at_all)
        sums_us[slice] += std::max(0.0F, node.work_us);
    }
    all.push_back({own.rank, {sums_us.begin(), sums_us.end()}});
  }
  return all;
}

}  // namespace

Workload::Workload(const Stages& job_stages, const JobSteps& steps, const graph::JobGraph& graph,
                   const JobDetails& details, std::vector<CountedWork> own_work, const RunContext& run)
    : calls(gather_rows(calls_in(graph), run.processes)),
      counted_work(gather_rows(std::move(own_work), run.processes)),
      host_work(gather_host_work(graph, run)),
      stages(job_stages.all),
      are_roles(job_stages.are_roles),
      hub(job_stages.hub),
      neighbours(job_stages.neighbours),
      all_step_us(steps.length_us),
      slices(steps.slices),
      replicas(run.job.replicas),
      engine(steps.engine),
      served(steps.served),
      has_all_causes_(details.covers_all_steps()) {
  Communicator& processes = run.processes;
  if (broadcast(processes, !slices.rows.empty()))
    sliced_ranks = concatenate(processes, sliced_ranks_in(graph));
  sort_by(sliced_ranks, [](auto& own) { return own.rank; });
  for (SlicedRank& own : sliced_ranks) own.compute_us.resize(slices.steps.size());
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Rank rank : stages[stage].to_vector()) stage_of[rank] = stage;
  }
  samples.reserve(steps.rows.size());
  for (const JobSteps::Row& row : steps.rows) {
    if (!(row.own.compute_us > 0 && row.own.idle_us >= 0 && row.own.total_us() > 0)) continue;
    StepSample sample{row.rank, row.step, row.own, row, find_row(calls, row.rank, row.step)};
    find_delays(sample, details);
    if (samples.empty() || replicas.of_step(samples.back().step) != replicas.of_step(row.step))
      first_steps.insert(row.step);
    add(sample);
  }
}

Workload::Workload(const Workload& whole, const std::vector<size_t>& indexes)
    : stages(whole.stages),
      are_roles(whole.are_roles),
      stage_of(whole.stage_of),
      all_step_us(whole.all_step_us),
      slices(whole.slices),
      replicas(whole.replicas),
      engine(whole.engine),
      served(whole.served),
      first_steps(whole.first_steps),
      has_all_causes_(whole.has_all_causes_) {
  samples.reserve(indexes.size());
  for (const size_t index : indexes) add(whole.samples[index]);
}

void Workload::find_delays(StepSample& sample, const JobDetails& details) const {
  const auto host = std::partition_point(host_work.begin(), host_work.end(),
                                         [&](const HostWork& other) { return other.rank < sample.rank; });
  const bool has_host = host != host_work.end() && host->rank == sample.rank;
  if (const auto row = has_host ? host->times.row_of(sample.step) : std::nullopt) {
    sample.has_host_work = true;
    sample.delays = &host->times;
    sample.delay_row = *row;
  } else if (const auto causes =
                 has_all_causes_ ? details.causes_of(sample.rank, sample.step) : std::nullopt) {
    sample.delays = &causes->rank->own;
    sample.delay_row = causes->row;
  }
}

void Workload::add(const StepSample& sample) {
  if (samples.empty() || samples.back().step != sample.step)
    step_us[sample.step] = all_step_us.at(sample.step);
  if (const auto stage = stage_of.find(sample.rank); stage != stage_of.end()) {
    peers[{stage->second, sample.step}].push_back(samples.size());
    by_rank[sample.rank].push_back(samples.size());
  }
  samples.push_back(sample);
}

std::vector<StepId> Workload::steps_of(Rank rank, FunctionRef<bool(StepId)> is_wanted) const {
  std::vector<StepId> steps;
  for (const size_t index : by_rank.at(rank)) {
    if (is_wanted(samples[index].step)) steps.push_back(samples[index].step);
  }
  return steps;
}

size_t Workload::index_of(Rank rank, StepId step) const {
  return static_cast<size_t>(std::partition_point(samples.begin(), samples.end(),
                                                  [&](const StepSample& other) {
                                                    return std::tie(other.step, other.rank) <
                                                           std::tie(step, rank);
                                                  }) -
                             samples.begin());
}

double Workload::held_up_share() const {
  double held_up_us = 0;
  double transfers_us = 0;
  for (const StepCalls& step : calls) {
    held_up_us += step.held_up_us;
    transfers_us += step.awaited_us;
  }
  return quotient(held_up_us, transfers_us);
}

double Workload::mean_step_us() const {
  double sum_us = 0;
  for (const auto& [step, duration_us] : step_us) sum_us += duration_us;
  return step_us.empty() ? unknown : sum_us / static_cast<double>(step_us.size());
}

}  // namespace rankfold::diagnosis
