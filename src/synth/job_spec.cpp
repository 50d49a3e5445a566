#include "synth/job_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold::synth {

Fault Fault::parse(std::string_view text) {
  constexpr std::array<std::string_view, 6> kinds{"slow_compute",    "host_delay",         "slow_link",
                                                  "stage_imbalance", "workload_imbalance", "stall"};
  const auto parts = split(text, ':');
  const auto* kind = std::find(kinds.begin(), kinds.end(), parts.front());
  const double factor = parse_real(parts.back()).value_or(0);
  if (parts.size() != 3 || kind == kinds.end() || factor < 1 || factor > 1000) {
    throw std::invalid_argument(fmt::format(
        "'{}' is not a fault such as slow_compute:5:1.3; the kinds are {}, and a factor is from 1 to 1000",
        text, join({kinds.begin(), kinds.end()}, ", ")));
  }
  Fault fault{static_cast<Kind>(kind - kinds.begin()), {}, factor};
  const bool takes_turns =
      fault.kind == Kind::workload_imbalance || (fault.kind == Kind::stall && parts[1].empty());
  if (!takes_turns) fault.targets = RankSet::parse(parts[1]);
  return fault;
}

void JobSpec::check() const {
  constexpr double most_events = 1e9;
  const double rank_count = static_cast<double>(layout.tensor) * layout.data * layout.pipeline;
  if (rank_count > limits::world_size ||
      rank_count * steps * microbatches * layers_per_stage * (8 + 4.0 * kernels_per_block) > most_events) {
    throw std::invalid_argument(
        fmt::format("the job is over {} ranks or a billion events", limits::world_size));
  }
  for (const Fault& fault : faults) {
    const bool is_stage = fault.kind == Fault::Kind::stage_imbalance;
    if (!fault.targets.empty() &&
        fault.targets.back() >= (is_stage ? layout.pipeline : layout.world_size())) {
      throw std::invalid_argument(
          fmt::format("the job has no {} {}", is_stage ? "stage" : "rank", fault.targets.back()));
    }
  }
  if (profiler == Profiler::msmonitor && form != Form::database)
    throw std::invalid_argument("msMonitor writes no text");
}

}  // namespace rankfold::synth
