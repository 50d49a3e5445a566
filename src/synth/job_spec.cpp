#include "synth/job_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold::synth {

Fault Fault::parse(std::string_view text) {
  static constexpr std::array<std::string_view, 6> kinds{"slow_compute",    "host_delay",         "slow_link",
                                                         "stage_imbalance", "workload_imbalance", "stall"};
  const auto parts = split(text, ':');
  const auto* kind = std::find(kinds.begin(), kinds.end(), parts.front());
  const double factor = parts.size() < 3 ? 0 : parse_real(parts[2]).value_or(0);
  if (parts.size() > 4 || kind == kinds.end() || factor < 1 || factor > 1000) {
    throw std::invalid_argument(fmt::format(
        "'{}' is not a fault such as slow_compute:5:1.3; the kinds are {}, and a factor is from 1 to 1000",
        text, join({kinds.begin(), kinds.end()}, ", ")));
  }
  Fault fault{static_cast<Kind>(kind - kinds.begin()), {}, factor};
  const bool takes_turns =
      fault.kind == Kind::workload_imbalance || (fault.kind == Kind::stall && parts[1].empty());
  std::string targets(parts[1]);
  fault.is_between_targets = fault.kind == Kind::slow_link && targets.find('/') != std::string::npos;
  if (fault.is_between_targets) std::replace(targets.begin(), targets.end(), '/', ',');
  if (!takes_turns) fault.targets = RankSet::parse(targets);
  if (fault.is_between_targets && fault.targets.size() != 2)
    throw std::invalid_argument(fmt::format("'{}': a link has two ends, as in slow_link:3/7:4", text));
  if (parts.size() == 3) return fault;
  fault.cause = cause_named(parts[3]);
  if ((fault.kind != Kind::host_delay && fault.kind != Kind::stall) || fault.cause <= Cause::copy ||
      fault.cause == Cause::unknown) {
    throw std::invalid_argument(fmt::format(
        "'{}': only a host_delay or a stall has a cause, which is one of {}", text,
        join({cause_names.begin() + static_cast<int>(Cause::data_loading), cause_names.end() - 1}, ", ")));
  }
  return fault;
}

PlantedHang PlantedHang::parse(std::string_view text) {
  static constexpr std::array<std::string_view, 5> causes{"never_arrived", "no_dump", "never_finished",
                                                          "mismatch", "deadlock"};
  const auto parts = split(text, ':');
  const auto* cause = std::find(causes.begin(), causes.end(), parts.front());
  if (parts.size() != 2 || cause == causes.end())
    throw std::invalid_argument(fmt::format("'{}' is not a hang such as no_dump:5; the causes are {}", text,
                                            join({causes.begin(), causes.end()}, ", ")));
  return {static_cast<Cause>(cause - causes.begin()), RankSet::parse(parts[1])};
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
  if (hang && (hang->targets.empty() || hang->targets.back() >= layout.world_size()))
    throw std::invalid_argument("--hang needs ranks that the job has");
  if (layout.data % expert_size != 0) throw std::invalid_argument("--ep must divide --dp");
  if (schedule == Schedule::interleaved &&
      (layout.pipeline < 2 || microbatches % layout.pipeline != 0 || layers_per_stage % 2 != 0))
    throw std::invalid_argument(
        "an interleaved schedule needs several stages, microbatches in multiples of them, and an even number "
        "of layers");
  if (profiler == Profiler::msmonitor && form != Form::database)
    throw std::invalid_argument("msMonitor writes no text");
}

}  // namespace rankfold::synth
