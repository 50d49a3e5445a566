#include "synth/simulation.hpp"

#include <algorithm>
#include <cmath>

namespace rankfold::synth {
namespace {

using Kind = Instruction::Kind;

constexpr double launch_gap_us = 5;
constexpr double latency_us = 20;
constexpr double on_host_gb_per_s = 19;
constexpr double between_hosts_gb_per_s = 11;

enum Purpose : uint64_t { duration_noise, workload, clock_offset, clock_drift };

/// SplitMix64 over the arguments.
uint64_t hash_of(std::initializer_list<uint64_t> parts) {
  uint64_t state = 0;
  for (const uint64_t part : parts) {
    state += part + 0x9e3779b97f4a7c15;
    state = (state ^ state >> 30U) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27U) * 0x94d049bb133111eb;
    state ^= state >> 31U;
  }
  return state;
}

/// From -1 to 1.
double uniform(uint64_t hash) { return static_cast<double>(hash >> 11U) * 0x1p-52 - 1; }

/// Close to a standard normal, from the four quarters of the hash.
double bell(uint64_t hash) {
  double sum = 0;
  for (int quarter = 0; quarter < 4; ++quarter, hash >>= 16U)
    sum += static_cast<double>(hash & 0xffffU) / 0xffff;
  return (sum - 2) * std::sqrt(3.0);
}

class Player {
 public:
  explicit Player(Simulation& simulation)
      : simulation_(simulation),
        spec_(simulation.spec),
        ranks_(static_cast<size_t>(spec_.layout.world_size())) {
    for (Rank rank = 0; rank < spec_.layout.world_size(); ++rank) {
      simulation.events.emplace_back(simulation.program_of(rank).size() * static_cast<size_t>(spec_.steps));
      for (const Fault& fault : spec_.faults) plant(fault, rank);
      runnable_.push_back(rank);
    }
  }

  /// Returns when the last rank ends.
  double play() {
    while (!runnable_.empty()) {
      const Rank rank = runnable_.back();
      runnable_.pop_back();
      run_until_blocked(rank);
    }
    return std::max_element(ranks_.begin(), ranks_.end(),
                            [](auto& a, auto& b) { return a.now_us < b.now_us; })
        ->now_us;
  }

 private:
  struct RankState {
    size_t next = 0;
    double now_us = 0;
    std::vector<size_t> background;
    double compute_factor = 1;
    double link_factor = 1;
    double workload_factor = 1;
  };

  void plant(const Fault& fault, Rank rank) {
    RankState& state = ranks_[rank];
    const bool is_stage = fault.kind == Fault::Kind::stage_imbalance;
    if (fault.kind == Fault::Kind::workload_imbalance) state.workload_factor *= fault.factor;
    if (!fault.targets.contains(is_stage ? spec_.layout.pipeline_index(rank) : rank)) return;
    if (is_stage || fault.kind == Fault::Kind::slow_compute) state.compute_factor *= fault.factor;
    if (fault.kind == Fault::Kind::slow_link && !fault.is_between_targets) state.link_factor *= fault.factor;
  }

  [[nodiscard]] double noise(Rank rank, size_t event) const {
    return std::max(
        0.1,
        1 + spec_.noise * bell(hash_of({spec_.seed, duration_noise, static_cast<uint64_t>(rank), event})));
  }

  /// In each step another data-parallel replica draws the long sequences.
  [[nodiscard]] bool has_heavy_batch(Rank rank, size_t step) const {
    const auto replicas = static_cast<uint64_t>(spec_.layout.data);
    return (hash_of({spec_.seed, workload}) % replicas + step) % replicas ==
           static_cast<uint64_t>(spec_.layout.data_index(rank));
  }

  /// The computing time of which this fault's host loses a share before the rank's next instruction.
  [[nodiscard]] double delayed_work_us(const Fault& fault, Rank rank) const {
    const Program& program = simulation_.program_of(rank);
    const size_t step = ranks_[rank].next / program.size();
    const size_t place = ranks_[rank].next % program.size();
    const bool is_delay = fault.kind == Fault::Kind::host_delay && fault.targets.contains(rank);
    const bool is_spread = !fault.cause || fault.cause == Cause::launch_overhead ||
                           fault.cause == Cause::synchronisation || fault.cause == Cause::allocation;
    if (is_delay && is_spread) return program[place].compute_us;
    // A stall is in the middle step on the chosen ranks, or in every step on another.
    const bool is_due = fault.targets.empty()
                            ? step % ranks_.size() == static_cast<size_t>(rank)
                            : fault.targets.contains(rank) && step == static_cast<size_t>(spec_.steps / 2);
    if (place != 0 || !(is_delay || (fault.kind == Fault::Kind::stall && is_due))) return 0;
    double compute_us = 0;
    for (const Instruction& instruction : program) compute_us += instruction.compute_us;
    return compute_us;
  }

  void wait_for_host(Rank rank) {
    for (const Fault& fault : spec_.faults) {
      const double length_us = (fault.factor - 1) * delayed_work_us(fault, rank);
      if (length_us > 0 && fault.cause)
        simulation_.host_pauses[rank].push_back({ranks_[rank].now_us, length_us, *fault.cause});
      ranks_[rank].now_us += length_us;
    }
  }

  void run_until_blocked(Rank rank) {
    RankState& state = ranks_[rank];
    const Program& program = simulation_.program_of(rank);
    for (std::vector<Event>& events = simulation_.events[rank]; state.next < events.size(); ++state.next) {
      const Instruction& instruction = program[state.next % program.size()];
      Event& event = events[state.next];
      wait_for_host(rank);
      event.start_us = state.now_us += launch_gap_us;
      if (instruction.kind == Kind::compute) {
        const double load = has_heavy_batch(rank, state.next / program.size()) ? state.workload_factor : 1;
        event.duration_us = static_cast<float>(instruction.compute_us * state.compute_factor * load *
                                               noise(rank, state.next));
        state.now_us = event.end_us();
      } else if (instruction.kind == Kind::background_collective) {
        state.background.push_back(state.next);
      } else {
        return arrive(rank, instruction);
      }
    }
  }

  void arrive(Rank rank, const Instruction& instruction) {
    const RankSet members = members_of(spec_, rank, instruction.channel);
    const Channel channel =
        instruction.channel == Channel::previous_stage ? Channel::next_stage : instruction.channel;
    int32_t& arrived = arrivals_[{channel, members.at(0), members.back()}];
    if (++arrived < members.size()) return;
    arrived = 0;

    const std::vector<Rank> ranks = members.to_vector();
    double end_us = 0;
    if (instruction.kind == Kind::await_background) {
      // The members run one program, so they have queued the same events.
      for (const size_t queued : ranks_[rank].background) {
        end_us = complete(members, end_us, [&](Rank /*member*/) { return queued; });
      }
      for (const Rank member : ranks) ranks_[member].background.clear();
    } else {
      end_us = complete(members, 0, [&](Rank member) { return ranks_[member].next; });
    }
    for (const Rank member : ranks) {
      ranks_[member].now_us = std::max(ranks_[member].now_us, end_us);
      ++ranks_[member].next;
      runnable_.push_back(member);
    }
  }

  /// Data moves once the last member has come, and all leave with the slowest. Returns that time.
  double complete(const RankSet& members, double earliest_us, const auto& event_of) {
    const double gb_per_s = simulation_.stays_on_host(members) ? on_host_gb_per_s : between_hosts_gb_per_s;
    double last_arrival_us = 0;
    double longest_transfer_us = 0;
    const std::vector<Rank> ranks = members.to_vector();
    for (const Rank rank : ranks) {
      const size_t index = event_of(rank);
      const Program& program = simulation_.program_of(rank);
      Event& event = simulation_.events[rank][index];
      event.start_us = std::max(event.start_us, earliest_us);
      const double ideal_us = latency_us + program[index % program.size()].size_mb / gb_per_s * 1e3;
      const double factor = ranks_[rank].link_factor * std::max(simulation_.link_factor(members, rank, 1),
                                                                simulation_.link_factor(members, rank, -1));
      event.transfer_us = static_cast<float>(ideal_us * factor * noise(rank, index));
      last_arrival_us = std::max(last_arrival_us, event.start_us);
      longest_transfer_us = std::max<double>(longest_transfer_us, event.transfer_us);
    }
    const double end_us = last_arrival_us + longest_transfer_us;
    for (const Rank rank : ranks) {
      Event& event = simulation_.events[rank][event_of(rank)];
      event.duration_us = static_cast<float>(end_us - event.start_us);
    }
    return end_us;
  }

  Simulation& simulation_;
  const JobSpec& spec_;
  std::vector<RankState> ranks_;
  std::vector<Rank> runnable_;
  std::map<std::tuple<Channel, Rank, Rank>, int32_t> arrivals_;  // By a meeting's first and last member.
};

}  // namespace

Simulation::Simulation(JobSpec job_spec) : spec(std::move(job_spec)) {
  spec.check();
  for (int32_t stage = 0; stage < spec.layout.pipeline; ++stage)
    programs.push_back(program_of_stage(spec, stage));
  mean_step_us = Player(*this).play() / spec.steps;
}

double Simulation::link_factor(const RankSet& members, Rank rank, int32_t offset) const {
  double factor = 1;
  for (const Fault& fault : spec.faults) {
    if (!fault.is_between_targets || !fault.targets.contains(rank)) continue;
    const Rank neighbour =
        members.at((members.position_of(rank).value_or(0) + members.size() + offset) % members.size());
    if (fault.targets.contains(neighbour)) factor *= fault.factor;
  }
  return factor;
}

double Simulation::clock_us(Rank rank, double true_us) const {
  const auto host = static_cast<uint64_t>(spec.host_of(rank));
  return spec.clock_offset_ms * 1e3 * uniform(hash_of({spec.seed, clock_offset, host})) +
         true_us * (1 + spec.clock_drift_ppm * 1e-6 * uniform(hash_of({spec.seed, clock_drift, host})));
}

}  // namespace rankfold::synth
