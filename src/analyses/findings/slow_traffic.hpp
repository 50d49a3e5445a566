#pragma once

#include <set>

#include "analyses/diagnosis/traffic.hpp"

namespace rankfold::diagnosis {

/// Transfers, and the time that they would take at the usual bandwidth of their like.
struct Tally {
  double size_mb = 0;
  double time_ms = 0;
  double usual_ms = 0;

  void add(const Tally& other) {
    *this = {size_mb + other.size_mb, time_ms + other.time_ms, usual_ms + other.usual_ms};
  }
  [[nodiscard]] double excess() const { return time_ms / usual_ms - 1; }
};

/// All traffic of one rank, link or channel over one transport.
struct JudgedTraffic {
  const Traffic* first = nullptr;  // It says whose.
  Tally whole;
  std::map<uint32_t, Tally> by_group;
  bool is_slow = false;
};

/// Those of this measure that are among at least `least_likes` of a like. `traffic` must outlive them.
std::vector<JudgedTraffic> judge_traffic(const std::vector<Traffic>& traffic, Traffic::Measure measure,
                                         size_t least_likes);

}  // namespace rankfold::diagnosis
