#include "synth/simulation.hpp"

#include <gtest/gtest.h>

namespace rankfold::synth {
namespace {

JobSpec noiseless(Layout layout) {
  return {.layout = layout, .steps = 1, .microbatches = 1, .layers_per_stage = 1, .noise = 0};
}

TEST(Simulation, ALoneRankTakesItsComputeAndItsLaunchGaps) {
  // Two forward blocks, two backward, the optimiser; 5 us before each.
  EXPECT_DOUBLE_EQ(Simulation(noiseless({})).mean_step_us, 2 * 2000 + 2 * 4000 + 600 + 5 * 5);
}

TEST(Simulation, ASlowRankDelaysRanksThatItNeverMeetsBeforeTheEnd) {
  JobSpec spec = noiseless({.tensor = 2, .data = 2, .pipeline = 2});
  const Simulation healthy(spec);
  spec.faults.push_back(Fault::parse("slow_compute:0:1.5"));
  const Simulation faulty(spec);
  // Half as much again of its 12.6 ms, all on the critical path.
  EXPECT_NEAR(faulty.mean_step_us - healthy.mean_step_us, 6300, 0.1);
  // Rank 5 hears of it through rank 1, which shares a tensor group with it: its first receive ends 2 ms late.
  EXPECT_NEAR(faulty.events[5][0].end_us() - healthy.events[5][0].end_us(), 2000, 0.1);
  EXPECT_EQ(faulty.events[7][0].end_us(), healthy.events[7][0].end_us());
}

TEST(Simulation, EveryScheduleRunsToItsEnd) {
  for (const Schedule schedule : {Schedule::gpipe, Schedule::one_forward_one_backward}) {
    for (int32_t microbatches = 1; microbatches <= 6; ++microbatches) {
      const Simulation job({.layout = {.tensor = 2, .data = 2, .pipeline = 4},
                            .microbatches = microbatches,
                            .schedule = schedule,
                            .overlaps_gradients = microbatches % 2 == 0});
      for (const auto& events : job.events) ASSERT_GT(events.back().end_us(), 1.9 * job.mean_step_us);
    }
  }
}

}  // namespace
}  // namespace rankfold::synth
