#pragma once

#include <map>

#include "analyses/matching/calls.hpp"

namespace rankfold {

/// How far one clock is ahead of another, as a line over the other's time.
struct ClockLine {
  double at_us = 0;
  double offset_us = 0;
  double drift = 0;
  double deviation_us = 0;  // Of single observations from the line.

  [[nodiscard]] double offset_at(double time_us) const { return offset_us + drift * (time_us - at_us); }
};

struct ClockSample {
  double time_us;
  double difference_us;
  StepId step;
};

/// By step, how far a clock is off its line because it was set in between. Empty for nearly every clock.
using ClockJumps = std::map<StepId, double>;
inline double jump_in(const ClockJumps& jumps, StepId step) {
  const auto found = jumps.find(step);
  return found == jumps.end() ? 0 : found->second;
}

/// Members of a meeting finish together, so the differences of their ends show their clocks' offset.
/// Takes at least one sample, by time.
ClockLine fit_clock_line(const std::vector<ClockSample>& samples);

ClockJumps find_clock_jumps(const std::vector<ClockSample>& samples, const ClockLine& line);

struct ClockEdge {
  Rank from;
  Rank to;
  ClockLine line;  // `to` less `from`.
  uint32_t sample_count;
  ClockJumps jumps_us;
  double bias_us = 0;  // An error that no number of samples removes.

  static auto fields(auto& self) {
    return std::tie(self.from, self.to, self.line, self.sample_count, self.jumps_us, self.bias_us);
  }
};

struct RankClock {
  Rank reference;  // The lowest rank that a chain of meetings joins it to.
  ClockLine line;  // Over the reference's time. Its deviation is the offset's standard error.
  ClockJumps jumps_us;

  [[nodiscard]] double reference_time_us(double own_us) const {
    return own_us - line.offset_at(own_us - line.offset_us);
  }
  static auto fields(auto& self) { return std::tie(self.reference, self.line, self.jumps_us); }
};

using RankClocks = std::map<Rank, RankClock>;

/// Takes each rank's offset along its most certain chain of edges. `first_call_us` names the ranks.
RankClocks align_clocks(std::vector<ClockEdge> edges, const std::map<Rank, double>& first_call_us);

}  // namespace rankfold
