#pragma once

#include <cstdint>

#include "model/batches.hpp"

namespace rankfold {

enum class Activity : uint8_t { compute, communication, receive };

/// Completes a breakdown from its four measured parts.
StepTimes step_times_from(int64_t computing_ns, int64_t communication_ns, int64_t exposed_ns, int64_t free_ns,
                          int64_t receive_ns);

/// Turns one device's intervals into a step's breakdown, in constant memory. Overlapping and
/// nested intervals count once, so computing, exposed communication and free time add up to the span.
class StepMeter {
 public:
  /// Intervals must come in order of their start, with 0 < start <= end.
  void add(Activity activity, int64_t start_ns, int64_t end_ns);
  [[nodiscard]] StepTimes times() const;

 private:
  struct Union {
    int64_t length_ns = 0;
    int64_t end_ns = 0;
    void add(int64_t from_ns, int64_t to_ns);
  };
  Union compute_, communication_, receive_, busy_;
  int64_t start_ns_ = 0;
};

}  // namespace rankfold
