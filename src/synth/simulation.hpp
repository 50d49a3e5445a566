#pragma once

#include <map>

#include "synth/program.hpp"

namespace rankfold::synth {

/// One instruction as one rank went through it, in true time from the job's start.
struct Event {
  double start_us = 0;
  float duration_us = 0;
  float transfer_us = 0;  // The part in which this rank moved its own data.

  [[nodiscard]] double end_us() const { return start_us + duration_us; }
};

/// A time in which a host keeps its device waiting, for a cause that a trace can show.
struct HostPause {
  double start_us = 0;
  double length_us = 0;
  Cause cause = Cause::host_code;
};

/// A job played to its end. Ranks wait for each other wherever they meet, so a delay spreads as it
/// does in a real job. The noise depends on the seed and the place alone: with and without a
/// fault, the job is otherwise the same.
struct Simulation {
  explicit Simulation(JobSpec job_spec);

  [[nodiscard]] const Program& program_of(Rank rank) const {
    return programs[spec.layout.pipeline_index(rank)];
  }
  [[nodiscard]] bool stays_on_host(const RankSet& members) const {
    return spec.host_of(members.at(0)) == spec.host_of(members.back());
  }
  /// How many times as long the link from `rank` to the next of `members` takes; or, with `offset` -1, the
  /// previous.
  [[nodiscard]] double link_factor(const RankSet& members, Rank rank, int32_t offset) const;
  /// What the rank's own clock shows, in microseconds from the job's nominal start.
  [[nodiscard]] double clock_us(Rank rank, double true_us) const;

  JobSpec spec;
  std::vector<Program> programs;           // For each stage.
  std::vector<std::vector<Event>> events;  // For each rank: its program, once a step.
  std::map<Rank, std::vector<HostPause>> host_pauses;
  double mean_step_us = 0;
};

}  // namespace rankfold::synth
