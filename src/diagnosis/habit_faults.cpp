#include "diagnosis/habit_faults.hpp"

namespace rankfold::diagnosis {
namespace {

double hidden_share_of_communication(const Workload& workload) {
  double hidden_us = 0;
  double exposed_us = 0;
  for (const StepSample& sample : workload.samples) {
    hidden_us += sample.overlapped_us();
    exposed_us += sample.times.communication_us;
  }
  return known_or(quotient(hidden_us, hidden_us + exposed_us), 0);
}

}  // namespace

std::vector<Bottleneck> find_spared_calls(const Habits& habits, const Workload& workload,
                                          const TrafficLog& traffic) {
  using enum Bottleneck::Kind;
  static constexpr auto kinds =
      std::to_array<std::pair<CallUse, Bottleneck::Kind>>({{CallUse::early_gradients, repeated_messages},
                                                           {CallUse::backward_gather, repeated_messages},
                                                           {CallUse::small_bucket, small_messages},
                                                           {CallUse::extra_scalar, small_messages},
                                                           {CallUse::forward_gather, late_prefetch}});
  std::vector<Bottleneck> found;
  for (const auto& [use, kind] : kinds) {
    const Habits::Calls& calls = habits[use];
    if (calls.count == 0) continue;
    graph::Edit& remedy = found.emplace_back(Bottleneck{.kind = kind}).remedy.emplace();
    remedy.rules.dropped_use = use;
    // Without devices the same processors compute and move the bytes, whenever those are sent.
    if (use == CallUse::small_bucket && !workload.host_work.empty())
      remedy.rules.closing_bucket_us = static_cast<float>(calls.size_bytes / traffic.best_bytes_per_ns() /
                                                          1e3 / habits[CallUse::closing_bucket].count);
    // The replay itself spares the latency that is exposed.
    const double latency_us =
        use == CallUse::small_bucket ? habits.bucket_latency_us * hidden_share_of_communication(workload) : 0;
    for (const auto& [rank, samples] : workload.by_rank) {
      const bool launches = workload.samples[samples.front()].has_host_work;
      const double own_us =
          (calls.own_us + latency_us) / habits.step_count * static_cast<double>(samples.size());
      if (own_us > 0)
        remedy.scales.push_back(
            {rank, launches ? Cause::launch_overhead : Cause::compute, 1, static_cast<float>(-own_us)});
    }
  }
  return found;
}

}  // namespace rankfold::diagnosis
