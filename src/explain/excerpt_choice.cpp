#include "explain/excerpt_choice.hpp"

#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr size_t most_of_a_kind = 5;  // As the summary shows.
constexpr size_t most_culprits = 2;   // The ends of a link.
constexpr size_t most_waiters = 3;
constexpr size_t most_stages = 16;

StepId median_step(const Workload& workload) {
  std::vector<std::pair<double, StepId>> steps;
  steps.reserve(workload.step_us.size());
  for (const auto& [step, length_us] : workload.step_us) steps.emplace_back(length_us, step);
  sort_items(steps);
  return steps[steps.size() / 2].second;
}

/// Where the remedy takes most away.
std::optional<std::pair<Rank, StepId>> worst_place_of(const Suspect& finding) {
  std::map<std::pair<Rank, StepId>, double> excess_us;
  for (const Pause& pause : finding.pauses) excess_us[{pause.rank, pause.step}] += pause.time_us;
  if (finding.pauses.empty()) {
    for (const graph::Edit::Change& change : finding.remedy.changes)
      excess_us[{change.rank, change.step}] -= change.time_us;
  }
  std::erase_if(excess_us, [&](const auto& entry) {
    return !finding.ranks.empty() && !finding.ranks.contains(entry.first.first);
  });
  const auto worst = std::max_element(excess_us.begin(), excess_us.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
  return worst == excess_us.end() ? std::nullopt : std::optional(worst->first);
}

bool is_named_by_finding(Rank rank, const Diagnosis& diagnosis) {
  return std::any_of(diagnosis.findings.begin(), diagnosis.findings.end(),
                     [&](const Suspect& finding) { return finding.ranks.contains(rank); });
}

/// The first of the rank's stage that no finding names; in a job where all are named, any other.
std::optional<Rank> healthy_peer_of(Rank rank, const Diagnosis& diagnosis, const Workload& workload) {
  std::optional<Rank> found;
  for (const auto& [other, samples] : workload.by_rank) {
    if (other == rank || !workload.step_together(rank, other) || !workload.stage_of.contains(rank) ||
        workload.stage_of.at(other) != workload.stage_of.at(rank))
      continue;
    if (!is_named_by_finding(other, diagnosis)) return other;
    if (!found) found = other;
  }
  return found;
}

/// The ranks that stand where this one does in each stage.
void add_pipeline(ExcerptPlan& plan, Rank rank, const Workload& workload) {
  const std::vector<RankSet>& stages = workload.stages;
  if (stages.size() < 2 || !workload.stage_of.contains(rank)) return;
  const RankSet& own = stages[workload.stage_of.at(rank)];
  const size_t count = std::min(most_stages, stages.size());
  for (size_t index = 0; index < count; ++index) {
    const RankSet& stage = stages[index * (stages.size() - 1) / (count - 1)];
    if (!stage.empty())
      plan.add(stage.at(std::min(own.position_of(rank).value_or(0), stage.size() - 1)), "stage");
  }
}

ExcerptPlan plan_for(const Suspect& finding, const Diagnosis& diagnosis, const Workload& workload) {
  const auto worst = worst_place_of(finding);
  ExcerptPlan plan{.step = worst ? worst->second : median_step(workload)};
  const Rank rank = worst                   ? worst->first
                    : finding.ranks.empty() ? workload.samples.front().rank
                                            : finding.ranks.at(0);
  plan.shows_next_step = !finding.pauses.empty() && workload.step_us.contains(plan.step + 1);
  plan.add(rank, "culprit");
  for (const Rank end : finding.cause == Cause::transfer ? finding.ranks.to_vector() : std::vector<Rank>()) {
    if (plan.ranks.size() < most_culprits) plan.add(end, "culprit");
  }
  const bool has_contrast = finding.contrast && finding.contrast->second.rank != rank;
  if (const auto peer =
          has_contrast ? finding.contrast->second.rank : healthy_peer_of(rank, diagnosis, workload))
    plan.add(*peer, "peer");
  if (finding.cause != Cause::transfer) add_pipeline(plan, rank, workload);
  if (const auto location = finding.names.find("location"); location != finding.names.end())
    plan.location = location->second;
  return plan;
}

ExcerptPlan plan_for(const Bottleneck& bottleneck, const Diagnosis& diagnosis, const Workload& workload,
                     const JobDetails& details) {
  ExcerptPlan plan{.step = bottleneck.main_step.value_or(median_step(workload)),
                   .location = bottleneck.location};
  const auto merit_of = [&](const StepSample& sample) {
    return std::tuple(sample.step == plan.step, details.causes.contains(sample.rank),
                      !is_named_by_finding(sample.rank, diagnosis));
  };
  const Rank rank = std::max_element(workload.samples.begin(), workload.samples.end(), [&](auto& a, auto& b) {
                      return merit_of(a) < merit_of(b);
                    })->rank;
  plan.add(rank, "typical");
  if (bottleneck.kind == Bottleneck::Kind::pipeline_bubble) {
    add_pipeline(plan, rank, workload);
  } else if (const auto peer = healthy_peer_of(rank, diagnosis, workload)) {
    plan.add(*peer, "typical");
  }
  return plan;
}

using Waiters = std::vector<std::pair<double, Rank>>;

void keep_longest(Waiters& waiters) {
  sort_items(waiters,
             [](auto& a, auto& b) { return std::pair(b.first, a.second) < std::pair(a.first, b.second); });
  waiters.resize(std::min(waiters.size(), most_waiters));
}

struct Lateness {
  Rank rank;
  StepId first_step;
  StepId last_step;
};

/// Collective. For each of the root's, those who wait longest for that rank itself.
std::vector<Waiters> find_waiters(std::vector<Lateness> places, const graph::JobGraph& graph,
                                  const RunContext& run) {
  Communicator& processes = run.processes;
  places = broadcast(processes, std::move(places));
  std::vector<Waiters> all(places.size());
  std::mutex mutex;
  run.workers.for_each_of_many(places.empty() ? 0 : graph.own.size(), [&](size_t place) {
    const graph::RankGraph& own = graph.own[place];
    std::vector<double> waited_us(places.size());
    for (const graph::Node& call : own.nodes) {
      for (size_t index = 0; call.role == Role::waiter && index < places.size(); ++index) {
        const auto [rank, first_step, last_step] = places[index];
        const StepId step = own.steps[call.step].calls.step;
        if (call.partner == rank && step >= first_step && step <= last_step)
          waited_us[index] += call.exposed_wait_us;
      }
    }
    const std::lock_guard lock(mutex);
    for (size_t index = 0; index < places.size(); ++index) {
      if (waited_us[index] > 0) all[index].emplace_back(waited_us[index], own.rank);
    }
  });
  std::for_each(all.begin(), all.end(), keep_longest);
  return reduce(processes, std::move(all), [](std::vector<Waiters>& own, std::vector<Waiters> more) {
    for (size_t index = 0; index < own.size(); ++index) {
      append(own[index], std::move(more[index]));
      keep_longest(own[index]);
    }
  });
}

}  // namespace

void ExcerptPlan::add(Rank rank, std::string_view role) {
  if (std::none_of(ranks.begin(), ranks.end(), [&](const auto& entry) { return entry.first == rank; }))
    ranks.emplace_back(rank, role);
}

std::vector<ExcerptPlan> choose_excerpts(const Diagnosis& diagnosis, const Workload& workload,
                                         const JobDetails& details, const graph::JobGraph& graph,
                                         const RunContext& run) {
  std::vector<ExcerptPlan> plans;
  std::vector<Lateness> culprits;
  const size_t most = workload.samples.empty() ? 0 : most_of_a_kind;
  for (size_t index = 0; index < std::min(most, diagnosis.findings.size()); ++index) {
    ExcerptPlan& plan = plans.emplace_back(plan_for(diagnosis.findings[index], diagnosis, workload));
    plan.finding_id = index + 1;
    culprits.push_back({plan.ranks.front().first, plan.step, plan.step + (plan.shows_next_step ? 1 : 0)});
  }
  const std::vector<Waiters> waiters = find_waiters(std::move(culprits), graph, run);
  for (size_t index = 0; index < plans.size(); ++index) {
    for (const auto& [waited_us, rank] : waiters[index]) plans[index].add(rank, "waits");
  }
  for (size_t index = 0; index < std::min(most, diagnosis.bottlenecks.size()); ++index)
    plans.emplace_back(plan_for(diagnosis.bottlenecks[index], diagnosis, workload, details)).bottleneck_id =
        index + 1;
  const auto stage_of = [&](const auto& entry) {
    return workload.stage_of.contains(entry.first) ? workload.stage_of.at(entry.first) : SIZE_MAX;
  };
  for (ExcerptPlan& plan : plans)
    sort_items(plan.ranks, [&](auto& a, auto& b) { return stage_of(a) < stage_of(b); });
  return plans;
}

}  // namespace rankfold::diagnosis
