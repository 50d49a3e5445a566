#include <fmt/core.h>

#include "analyses/findings/finding_kind.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

std::vector<double> stall_of_each_sample(const Workload& workload, const Remedy& removal) {
  std::vector<double> stall_us(workload.samples.size());
  for (const Remedy::Work& work : removal.work) {
    const auto sample =
        std::partition_point(workload.samples.begin(), workload.samples.end(), [&](const StepSample& other) {
          return std::tie(other.step, other.rank) < std::tie(work.step, work.rank);
        });
    stall_us[sample - workload.samples.begin()] = -work.in_stall_us;
  }
  return stall_us;
}

std::vector<Suspect> find_host_delay(const Clues& clues) {
  // In one step or between stages, where it varies far more.
  constexpr double least_uncertain_idle_excess = 0.12;
  const Workload& workload = clues.workload;
  const std::vector<double> stall_us = stall_of_each_sample(workload, clues.stalls);
  const std::vector<double> hidden_us = stall_of_each_sample(workload, clues.hidden_waits);
  std::vector<double> idle_us =
      of_each_sample(workload, [](const StepSample& sample) { return sample.times.idle_us; });
  std::transform(idle_us.begin(), idle_us.end(), hidden_us.begin(), idle_us.begin(), std::minus<>());
  const bool is_one_step = workload.step_us.size() == 1 && workload.step_us.begin()->first != unmarked_step;
  const PeerComparison comparison(workload, idle_us,
                                  is_one_step ? least_uncertain_idle_excess : least_rank_excess,
                                  least_uncertain_idle_excess);
  const PeerComparison overlap(
      workload, of_each_sample(workload, [](const StepSample& sample) { return sample.overlapped_us; }),
      least_rank_excess);

  std::vector<Outlier> outliers;
  for (const auto& [rank, slow_samples] : comparison.outliers) {
    Outlier& outlier = outliers.emplace_back(comparison.outlier(rank));
    for (const size_t index : slow_samples) {
      const StepSample& sample = workload.samples[index];
      const double excess_us = std::max(0.0, idle_us[index] - comparison.usual_us(index));
      const double at_once_us = std::min(excess_us, stall_us[index]);
      // Idling under its own transfers shows as communication, where its peers compute under theirs.
      const double masked_us = std::clamp(overlap.usual_us(index) - sample.overlapped_us, 0.0,
                                          sample.calls != nullptr ? sample.calls->hideable_us : 0);
      outlier.remedy.work.push_back({rank, sample.step, at_once_us - excess_us - masked_us, -at_once_us});
    }
  }
  return suspects_from(outliers, clues.sites, "idle_us");
}

std::string describe_host_delay(const Evidence& evidence) {
  return fmt::format("{} {} idle for {} a step, against {} on {} peers{}", evidence.ranks,
                     evidence.verb("stand"), readable_time(evidence["idle_us"]),
                     readable_time(evidence["usual_idle_us"]), evidence.their(), evidence.when());
}

}  // namespace

extern const FindingKind host_delay_kind{"host_delay", find_host_delay, describe_host_delay};

}  // namespace rankfold::diagnosis
