#pragma once

#include <cstdint>

#include "model/steps.hpp"

namespace rankfold {

/// Completes a breakdown from its four measured parts.
StepTimes step_times_from(int64_t computing_ns, int64_t communication_ns, int64_t exposed_ns, int64_t free_ns,
                          int64_t receive_ns);

/// Turns one device's intervals into a step's breakdown, in constant memory. Overlapping and
/// nested intervals count once, so computing, exposed communication and free time add up to the span.
class StepMeter {
 public:
  /// Intervals must come in order of their start, with 0 < start <= end.
  void add(Activity activity, int64_t start_ns, int64_t end_ns);
  /// Copies count as free time.
  [[nodiscard]] StepTimes times() const;
  /// For a step of this length on a host. The time without work is free, or else computing.
  [[nodiscard]] StepTimes host_times(int64_t step_ns, bool computes_in_gaps) const;
  [[nodiscard]] double memory_only_us() const {
    return static_cast<double>(busy_.length_ns - work_.length_ns) / 1e3;
  }
  [[nodiscard]] int64_t start_ns() const { return start_ns_; }
  [[nodiscard]] int64_t span_ns() const { return busy_.end_ns - start_ns_; }

 private:
  struct Union {
    int64_t length_ns = 0;
    int64_t end_ns = 0;
    void add(int64_t from_ns, int64_t to_ns);
  };
  Union compute_, communication_, receive_, work_, busy_;
  int64_t start_ns_ = 0;
};

}  // namespace rankfold
