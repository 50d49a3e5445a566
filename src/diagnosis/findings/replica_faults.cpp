#include "diagnosis/findings/replica_faults.hpp"

#include "diagnosis/findings/peer_comparison.hpp"
#include "model/size_curve.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

struct ReplicaSteps {
  std::vector<size_t> samples;
  std::vector<double> sizes;     // By step,
  std::vector<double> requests;  // as are these.
  /// Of the kernels whose work depends on the size alone, on the quickest rank: a slow one is another
  /// finding.
  SizeCurve fixed_us;
  /// Its time over that of the usual replica, at some sizes.
  std::vector<double> ratios;
};
using ByReplica = std::map<int32_t, ReplicaSteps>;

ByReplica steps_by_replica(const Workload& workload) {
  ByReplica replicas;
  const std::vector<StepSample>& samples = workload.samples;
  for (size_t index = 0; index < samples.size();) {
    const ServedStep& batch = workload.served.at(samples[index].step);
    ReplicaSteps& own = replicas[workload.replicas.of_step(batch.step)];
    double least_us = HUGE_VAL;
    for (; index < samples.size() && samples[index].step == batch.step; ++index) {
      const VaryingWork& varying = samples[index].row.varying;
      least_us =
          std::min(least_us, samples[index].times.compute_us - varying.attention_us - varying.experts_us);
      own.samples.push_back(index);
    }
    own.requests.push_back(batch.requests);
    if (is_known(batch.size())) own.sizes.push_back(batch.size());
    own.fixed_us.add(batch.size(), least_us);
  }
  for (auto& [number, own] : replicas) own.fixed_us.close();
  return replicas;
}

void compare_at_like_sizes(ByReplica& replicas) {
  constexpr size_t most_probes = 256;
  std::vector<double> sizes;
  for (const auto& [number, own] : replicas) append(sizes, own.sizes);
  sort_items(sizes);
  for (size_t place = 0; place < sizes.size(); place += sizes.size() / most_probes + 1) {
    std::vector<double> times_us;
    for (const auto& [number, own] : replicas) {
      if (own.fixed_us.covers(sizes[place])) times_us.push_back(own.fixed_us.at(sizes[place]));
    }
    if (times_us.size() < 2) continue;
    const double usual_us = lower_median(std::move(times_us));
    for (auto& [number, own] : replicas) {
      if (own.fixed_us.covers(sizes[place])) own.ratios.push_back(own.fixed_us.at(sizes[place]) / usual_us);
    }
  }
}

/// Its remedy leaves each sample the share of its computing that `kept_share` gives for its batch.
Suspect suspect_replica(std::string_view kind, const ByReplica::value_type& replica, const Workload& workload,
                        FunctionRef<double(const ServedStep&)> kept_share) {
  Suspect suspect{.kind = kind, .numbers = {{"replica", replica.first}}, .cause = Cause::compute};
  std::vector<Rank> ranks;
  double own_us = 0;
  double usual_us = 0;
  for (const size_t index : replica.second.samples) {
    const StepSample& sample = workload.samples[index];
    const double kept_us = sample.times.compute_us * kept_share(workload.served.at(sample.step));
    suspect.remedy.changes.emplace_back(sample.rank, sample.step, Cause::compute,
                                        kept_us - sample.times.compute_us);
    ranks.push_back(sample.rank);
    own_us += sample.times.compute_us;
    usual_us += kept_us;
  }
  suspect.numbers["compute_us"] = own_us / static_cast<double>(ranks.size());
  suspect.numbers["usual_compute_us"] = usual_us / static_cast<double>(ranks.size());
  suspect.ranks = RankSet(std::move(ranks));
  return suspect;
}

std::optional<Suspect> find_overload(const ByReplica::value_type& replica, const std::vector<double>& loads,
                                     const SizeCurve& compute_us, const Workload& workload) {
  const double load = mean(replica.second.requests);
  const double usual = lower_median(loads);
  if (load - usual <= least_load_deviations * std::sqrt(load + usual)) return std::nullopt;
  Suspect suspect = suspect_replica(
      "overloaded_replica", replica, workload, [&, even = mean(loads)](const ServedStep& batch) {
        return known_or(compute_us.at(batch.requests * even / load) / compute_us.at(batch.requests), 1);
      });
  suspect.numbers["requests"] = load;
  suspect.numbers["usual_requests"] = usual;
  return suspect;
}

}  // namespace

std::vector<Suspect> find_replica_faults(const Workload& workload) {
  if (workload.replicas.count() < 2) return {};
  ByReplica replicas = steps_by_replica(workload);
  compare_at_like_sizes(replicas);
  // A prefill has the few requests that have just come, and so does not show the load.
  const bool shows_load = workload.served.at(workload.samples.front().step).phase == ServingPhase::decode;
  std::vector<double> loads;
  for (const auto& [number, own] : replicas) loads.push_back(mean(own.requests));
  SizeCurve compute_us;
  for (const StepSample& sample : workload.samples)
    compute_us.add(workload.served.at(sample.step).requests, sample.times.compute_us);
  compute_us.close();
  std::vector<Suspect> suspects;
  for (const auto& replica : replicas) {
    const std::vector<double>& ratios = replica.second.ratios;
    if (ratios.size() >= fewest_lasting_steps &&
        lower_quantile(ratios, 1 - lasting_share) > 1 + least_rotating_excess) {
      // Its requests stay longer, so it has more of them too.
      suspects.push_back(
          suspect_replica("slow_replica", replica, workload,
                          [pace = lower_median(ratios)](const ServedStep&) { return 1 / pace; }));
    } else if (auto overload =
                   shows_load ? find_overload(replica, loads, compute_us, workload) : std::nullopt) {
      suspects.push_back(std::move(*overload));
    }
  }
  const auto oddness = [](const Suspect& own) {
    return own.numbers.at("compute_us") / own.numbers.at("usual_compute_us");
  };
  sort_items(suspects, [&](auto& a, auto& b) { return oddness(a) > oddness(b); });
  suspects.resize(std::min(suspects.size(), 2 * most_suspects_of_a_kind));
  return suspects;
}

}  // namespace rankfold::diagnosis
