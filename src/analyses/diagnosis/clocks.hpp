#pragma once

#include <map>

#include "analyses/diagnosis/calls.hpp"

namespace rankfold::diagnosis {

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
};

/// Members of a meeting finish together, so the differences of their ends show their clocks' offset.
/// Takes at least one sample, by time.
ClockLine fit_clock_line(const std::vector<ClockSample>& samples);

struct ClockEdge {
  Rank from;
  Rank to;
  ClockLine line;  // `to` less `from`.
  uint32_t sample_count;
};

struct RankClock {
  Rank reference;  // The lowest rank that a chain of meetings joins it to.
  ClockLine line;  // Over the reference's time. Its deviation is the offset's standard error.

  [[nodiscard]] double reference_time_us(double own_us) const {
    return own_us - line.offset_at(own_us - line.offset_us);
  }
};

/// Takes each rank's offset along its most certain chain of edges. `first_call_us` names the ranks.
std::map<Rank, RankClock> align_clocks(std::vector<ClockEdge> edges,
                                       const std::map<Rank, double>& first_call_us);

}  // namespace rankfold::diagnosis
