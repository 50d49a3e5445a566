#include <algorithm>

#include "diagnosis/findings/finding_kind.hpp"
#include "diagnosis/findings/pauses.hpp"

namespace rankfold::diagnosis {
namespace {

/// Each sample's delays by cause, less its pauses.
class LastingIdle {
 public:
  explicit LastingIdle(const Clues& clues)
      : workload_(clues.workload), delays_(clues.workload, clues.pauses) {}

  /// How a sample's excess divides among the causes.
  ByCause<double> shares_of_excess(size_t sample) {
    const ByCause<double>& usual_us = usual_in(workload_.samples[sample].step);
    ByCause<double> shares;
    double sum_us = 0;
    for (const Cause cause : idle_causes)
      sum_us += shares[cause] = std::max(0.0, delays_.time_us(sample, cause) - usual_us[cause]);
    if (sum_us == 0) shares[Cause::unknown] = sum_us = 1;
    for (double& share : shares.values) share /= sum_us;
    return shares;
  }

 private:
  const ByCause<double>& usual_in(StepId step) {
    const auto [entry, is_new] = usual_us_.try_emplace(step);
    if (!is_new) return entry->second;
    std::vector<size_t> all;
    for (size_t index = workload_.index_of(0, step);
         index < workload_.samples.size() && workload_.samples[index].step == step; ++index)
      all.push_back(index);
    for (const Cause cause : idle_causes)
      entry->second[cause] = lower_median(measured(all, [&](size_t i) { return delays_.time_us(i, cause); }));
    return entry->second;
  }

  const Workload& workload_;
  LastingDelays delays_;
  std::map<StepId, ByCause<double>> usual_us_;
};

Cause largest_cause_in(const graph::Edit& remedy) {
  ByCause<double> sums_us;
  for (const graph::Edit::Change& change : remedy.changes) sums_us[change.cause] -= change.time_us;
  return *std::max_element(idle_causes.begin(), idle_causes.end(),
                           [&](Cause a, Cause b) { return sums_us[a] < sums_us[b]; });
}

/// A host that runs ahead hides some of its time behind its device's, so its own time is other evidence.
void tell_host_from_device(Suspect& suspect, const Workload& workload) {
  std::array<std::vector<double>, 2> idle_us;  // Of the others, and of its own ranks.
  for (const StepSample& sample : workload.samples)
    idle_us.at(suspect.ranks.contains(sample.rank) ? 1 : 0).push_back(sample.times.idle_us);
  if (idle_us[0].empty()) return;
  for (const auto& [prefix, time_us] :
       {std::pair<std::string, double>{"", lower_median(idle_us[1])}, {"usual_", lower_median(idle_us[0])}})
    suspect.numbers[prefix + "host_us"] = std::exchange(suspect.numbers[prefix + "idle_us"], time_us);
}

std::vector<Suspect> find_host_delay(const Clues& clues) {
  const Workload& workload = clues.workload;
  std::vector<double> idle_us =
      of_each_sample(workload, [](const StepSample& sample) { return sample.delay_us(); });
  std::transform(idle_us.begin(), idle_us.end(), clues.hidden_waits_us.begin(), idle_us.begin(),
                 std::minus<>());
  for (const Pause& pause : clues.pauses) idle_us[workload.index_of(pause.rank, pause.step)] -= pause.time_us;
  const bool is_one_step = workload.step_us.size() == 1 && workload.step_us.begin()->first != unmarked_step;
  const PeerComparison comparison(workload, idle_us,
                                  is_one_step ? least_uncertain_idle_excess : least_rank_excess,
                                  least_uncertain_idle_excess);
  const PeerComparison overlap(
      workload, of_each_sample(workload, [](const StepSample& sample) { return sample.overlapped_us(); }),
      least_rank_excess);
  LastingIdle lasting(clues);
  std::vector<Outlier> outliers;
  for (const auto& [rank, slow_samples] : comparison.outliers) {
    Outlier& outlier = outliers.emplace_back(comparison.outlier(rank));
    for (const size_t index : slow_samples) {
      const StepSample& sample = workload.samples[index];
      const double excess_us = std::max(0.0, idle_us[index] - comparison.usual_us(index));
      const ByCause<double> shares = lasting.shares_of_excess(index);
      for (const Cause cause : idle_causes) {
        if (shares[cause] > 0)
          outlier.remedy.changes.emplace_back(
              rank, sample.step, cause, -shares[cause] * excess_us,
              -shares[cause] * std::min(excess_us, clues.long_gaps_us[index]));
      }
      // Idling under its own transfers shows as communication, where its peers compute under theirs.
      const double masked_us = std::clamp<double>(overlap.usual_us(index) - sample.overlapped_us(), 0.0,
                                                  sample.calls != nullptr ? sample.calls->hideable_us : 0);
      if (masked_us > 0) outlier.remedy.changes.emplace_back(rank, sample.step, Cause::compute, -masked_us);
    }
  }
  std::vector<Suspect> suspects = suspects_from(outliers, clues.sites, "idle_us");
  for (Suspect& suspect : suspects) {
    if (workload.has_causes()) suspect.cause = largest_cause_in(suspect.remedy);
    if (workload.samples.front().has_host_work) tell_host_from_device(suspect, workload);
  }
  return suspects;
}

}  // namespace

extern const FindingKind host_delay_kind{"host_delay", find_host_delay};

}  // namespace rankfold::diagnosis
