#include "model/step_meter.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <random>

namespace rankfold {
namespace {

TEST(StepMeter, AgreesWithCountingMicroseconds) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::bitset<256> computing;
    std::bitset<256> communicating;
    StepMeter meter;
    const int64_t first_us = 1 + static_cast<int64_t>(random() % 10);
    int64_t last_us = 0;
    for (int64_t start_us = first_us; start_us < 200; start_us += static_cast<int64_t>(random() % 25)) {
      const int64_t end_us = start_us + static_cast<int64_t>(random() % 40);
      const bool is_compute = random() % 2 == 0;
      meter.add(is_compute ? Activity::compute : Activity::communication, start_us * 1000, end_us * 1000);
      for (int64_t tick = start_us; tick < end_us; ++tick) (is_compute ? computing : communicating).set(tick);
      last_us = std::max(last_us, end_us);
    }
    const StepTimes times = meter.times();
    ASSERT_EQ(times.computing_us, computing.count());
    ASSERT_EQ(times.communication_us, communicating.count());
    ASSERT_EQ(times.overlapped_us, (computing & communicating).count());
    ASSERT_EQ(times.exposed_communication_us, (communicating & ~computing).count());
    ASSERT_EQ(times.duration_us(), last_us - first_us);
  }
}

}  // namespace
}  // namespace rankfold
