#include "analyses/diagnosis/workload.hpp"

#include <algorithm>

#include "analyses/stages.hpp"

namespace rankfold::diagnosis {
namespace {

std::vector<RankSet> stages_of(const Job& job, const Facts& facts) {
  std::vector<RankSet> stages;
  if (const auto& layout = job.layout) {
    for (int32_t stage = 0; stage < layout->pipeline; ++stage) {
      stages.push_back(RankSet::progression(stage * layout->ranks_per_stage(), 1, layout->ranks_per_stage()));
    }
    return stages;
  }
  const bool has_pipelines = std::any_of(facts.groups.begin(), facts.groups.end(),
                                         [](const UsedGroup& group) { return group.is_point_to_point; });
  // Sends across the whole job are the exchanges of equals, as between the parts of a mesh.
  const bool are_equals = std::any_of(facts.groups.begin(), facts.groups.end(), [](const UsedGroup& group) {
    return group.is_point_to_point && group.declared != nullptr && group.declared->role == world_role;
  });
  return has_pipelines && !are_equals ? find_stages(facts.groups, PipelineGroups::all_point_to_point)
                                      : std::vector{job.found};
}

}  // namespace

Workload::Workload(const Job& job, const Facts& facts, const std::vector<StepCalls>& calls)
    : stages(stages_of(job, facts)) {
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Rank rank : stages[stage].to_vector()) stage_of[rank] = stage;
  }
  std::map<std::pair<StepId, Rank>, Sample> unique;
  for (const RankStep& row : facts.steps) {
    if (!(row.times.computing_us > 0 && row.times.free_us >= 0 && row.times.duration_us() > 0)) continue;
    const Sample sample{row.rank, step_id_of(row.step), row.times};
    // Of a rank's several devices, the busiest sets its pace.
    Sample& kept = unique.try_emplace({sample.step, sample.rank}, sample).first->second;
    if (sample.times.computing_us > kept.times.computing_us) kept = sample;
  }
  for (const StepCalls& step : calls) {
    if (const auto found = unique.find({step.step, step.rank}); found != unique.end())
      found->second.calls = &step;
  }
  for (const auto& [key, sample] : unique) {
    step_us[sample.step] = std::max(step_us[sample.step], sample.times.duration_us());
    if (const auto stage = stage_of.find(sample.rank); stage != stage_of.end()) {
      peers[{stage->second, sample.step}].push_back(samples.size());
      by_rank[sample.rank].push_back(samples.size());
    }
    samples.push_back(sample);
  }
}

double Workload::mean_step_us() const {
  double sum_us = 0;
  for (const auto& [step, duration_us] : step_us) sum_us += duration_us;
  return step_us.empty() ? unknown : sum_us / static_cast<double>(step_us.size());
}

}  // namespace rankfold::diagnosis
