#include "analyses/diagnosis/workload.hpp"

#include <algorithm>

namespace rankfold::diagnosis {

Workload::Workload(const Stages& job_stages, const JobSteps& steps, const std::vector<StepCalls>& calls)
    : stages(job_stages.all) {
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Rank rank : stages[stage].to_vector()) stage_of[rank] = stage;
  }
  std::map<std::pair<StepId, Rank>, StepSample> unique;
  for (const JobSteps::Row& row : steps.rows) {
    if (!(row.own.compute_us > 0 && row.own.idle_us >= 0 && row.own.total_us() > 0)) continue;
    unique.emplace(std::pair(row.step, row.rank),
                   StepSample{row.rank, row.step, row.own, known_or(row.overlapped_us, 0), row.cut.compute_us,
                              row.bounds.has_value()});
  }
  for (const StepCalls& step : calls) {
    if (const auto found = unique.find({step.step, step.rank}); found != unique.end())
      found->second.calls = &step;
  }
  for (const auto& [key, sample] : unique) {
    step_us[sample.step] = steps.length_us.at(sample.step);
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
