#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "study/gates/comparison.hpp"
#include "study/gates/lasting_changes.hpp"
#include "study/gates/scaling_model.hpp"

namespace rankfold {
namespace {

TEST(Estimate, FollowsWelch) {
  // Logarithms 1, 2, 3 against 2, 4, 6, 8: variances of the means 1/3 and 5/3, so 4 / (1/18 + 25/27) degrees.
  const auto of = [](std::vector<double> logarithms) {
    for (double& value : logarithms) value = std::exp(value);
    return Estimate::of_logarithms(logarithms);
  };
  const Estimate difference = of({2, 4, 6, 8}) - of({1, 2, 3});
  EXPECT_NEAR(difference.mean, 3, 1e-12);
  EXPECT_NEAR(difference.variance, 2, 1e-12);
  EXPECT_NEAR(difference.degrees_of_freedom, 216.0 / 53, 1e-12);
  EXPECT_NEAR(of({1, 2, 3}).margin(), 2.920 / std::sqrt(3), 1e-3);
  EXPECT_FALSE(is_known((of({1}) - of({1, 2})).margin()));
}

struct GateRates {
  double equal_failed = 0;
  double equal_passed = 0;
  double caught_and_placed = 0;
};

/// Three runs a side of a pipelined job, whose bubble grows with its work, and a 10 % regression of each
/// part.
GateRates gate_rates(double noise) {
  constexpr int trials = 2000;
  constexpr double bubble = 0.6;
  std::mt19937_64 random(7);
  std::normal_distribution<double> normal;
  const auto draw = [&](std::optional<size_t> slower_part) {
    std::vector<RunSample> runs(3);
    for (RunSample& run : runs) {
      run = {.input_id = std::to_string(random()),
             .world_size = 1,
             .expected_ranks = RankSet::first(1),
             .has_waits = true};
      PartTimes parts_us{700, 250, 0, 50};
      if (slower_part) parts_us.at(*slower_part) += *slower_part == waiting_part ? 160 : 100;
      parts_us[waiting_part] +=
          bubble * (parts_us[compute_part] + parts_us[transfer_part] + parts_us[idle_part]);
      const double pace = 1 + noise * normal(random);
      for (int step = 0; step < 5; ++step) {
        RunSample::RankStep row{0, parts_us};
        for (double& time_us : row.parts_us)
          time_us *= pace * (step == 0 ? 1.5 : 1) * (1 + 0.005 * normal(random));
        run.steps.push_back({{row}});
      }
    }
    return runs;
  };
  const auto pointers = [](const std::vector<RunSample>& runs) {
    return Runs{runs.data(), &runs[1], &runs[2]};
  };
  GateRates rates;
  for (size_t trial = 0; trial < trials; ++trial) {
    const auto base = draw({});
    const Outcome equal = compare_runs(pointers(base), pointers(draw({})), {}).gate.outcome();
    const Comparison slower = compare_runs(pointers(base), pointers(draw(trial % 4)), {});
    rates.equal_failed += equal == Outcome::regression ? 1.0 / trials : 0;
    rates.equal_passed += equal == Outcome::pass ? 1.0 / trials : 0;
    const bool is_right =
        slower.gate.outcome() == Outcome::regression && slower.main_part == part_names.at(trial % 4);
    rates.caught_and_placed += is_right ? 1.0 / trials : 0;
  }
  fmt::print("noise {}: equal pairs fail {:.4f} and pass {:.4f}; regressions caught and placed {:.4f}\n",
             noise, rates.equal_failed, rates.equal_passed, rates.caught_and_placed);
  return rates;
}

TEST(Comparison, DecidesAtOnePercentNoise) {
  const GateRates rates = gate_rates(0.01);
  EXPECT_LE(rates.equal_failed, 0.01);
  EXPECT_GE(rates.equal_passed, 0.95);
  EXPECT_GE(rates.caught_and_placed, 0.95);
}

TEST(Comparison, DoesNotCryWolfAtThreePercentNoise) { EXPECT_LE(gate_rates(0.03).equal_failed, 0.01); }

std::vector<double> noisy_steps_us(size_t count, double noise, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  std::vector<double> steps_us(count);
  for (double& step_us : steps_us) step_us = 1000 * (1 + noise * normal(random));
  return steps_us;
}

TEST(Comparison, DecidesAtThreePercentNoiseWithAHistory) {
  constexpr int trials = 2000;
  std::mt19937_64 random(11);
  const auto runs_of = [&](std::span<const double> steps_us, double factor, bool is_from_history) {
    std::vector<RunSample> runs;
    for (const double step_us : steps_us) {
      runs.push_back({.input_id = std::to_string(random()),
                      .world_size = 1,
                      .expected_ranks = RankSet::first(1),
                      .is_from_history = is_from_history});
      runs.back().steps.push_back({{{0, {factor * step_us, 0, 0, 0}}}});
    }
    return runs;
  };
  int equal_failed = 0;
  int caught = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::vector<double> history_us = noisy_steps_us(20, 0.03, random);
    const std::vector<size_t> changes = find_lasting_changes(history_us);
    auto base = runs_of(std::span(history_us).subspan(changes.empty() ? 0 : changes.back()), 1, true);
    for (RunSample& run : runs_of(noisy_steps_us(3, 0.03, random), 1, false)) base.push_back(std::move(run));
    const auto fails = [&](double factor) {
      const auto now = runs_of(noisy_steps_us(3, 0.03, random), factor, false);
      return compare_runs(pointers_to(base), pointers_to(now), {}).gate.outcome() == Outcome::regression ? 1
                                                                                                         : 0;
    };
    equal_failed += fails(1);
    caught += fails(1.1);
  }
  fmt::print("of {}: {} equal pairs fail, {} regressions are caught\n", trials, equal_failed, caught);
  EXPECT_LE(equal_failed, 0.01 * trials);
  EXPECT_GE(caught, 0.75 * trials);
}

TEST(LastingChanges, FindAStepOfFivePercentAndFewInFlatHistories) {
  constexpr int trials = 1000;
  std::mt19937_64 random(12);
  int found = 0;
  int false_alarms = 0;
  for (int trial = 0; trial < trials; ++trial) {
    false_alarms += find_lasting_changes(noisy_steps_us(100, 0.02, random)).empty() ? 0 : 1;
    std::vector<double> steps_us = noisy_steps_us(100, 0.02, random);
    const size_t first = 10 + random() % 81;
    for (double& step_us : std::span(steps_us).subspan(first)) step_us *= 1.05;
    const std::vector<size_t> changes = find_lasting_changes(steps_us);
    found += std::any_of(changes.begin(), changes.end(),
                         [&](size_t at) { return at + 1 >= first && at <= first + 1; })
                 ? 1
                 : 0;
  }
  fmt::print("of {}: {} steps found within one run, {} flat histories with a change\n", trials, found,
             false_alarms);
  EXPECT_GE(found, 0.9 * trials);
  EXPECT_LE(false_alarms, 0.05 * trials);
}

TEST(LastingChanges, PassOverWhatDoesNotLast) {
  std::mt19937_64 random(13);
  std::vector<double> steps_us = noisy_steps_us(90, 0.005, random);
  for (const size_t index : {5, 15, 16, 17, 18, 89}) steps_us[index] *= 1.5;
  for (double& step_us : std::span(steps_us).subspan(40, 20)) step_us *= 1.2;
  EXPECT_EQ(find_lasting_changes(steps_us), (std::vector<size_t>{40, 60}));
  EXPECT_EQ(find_lasting_changes({5, 5, 5, 6, 6, 6}), std::vector<size_t>{3});
  EXPECT_TRUE(find_lasting_changes({5, 9}).empty());
}

std::vector<Observation> observe(double (*step_us_at)(double), double noise, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  std::vector<Observation> runs;
  for (const double scale : {2, 4, 8, 16, 32}) {
    for (int repeat = 0; repeat < 3; ++repeat)
      runs.push_back({scale, step_us_at(scale) * (1 + noise * normal(random))});
  }
  return runs;
}

TEST(ScalingModel, RecoversASerialFractionAndCoversTheTruth) {
  std::mt19937_64 random(3);
  int covered = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const auto runs = observe([](double scale) { return 1e6 * (0.05 + 0.95 / scale); }, 0.01, random);
    const ScalingModel model = fit_scaling(runs, ScalingKind::strong, {128});
    EXPECT_NEAR(model.serial_fraction, 0.05, 0.005);
    const ConfidenceInterval& step_us = model.projections.at(0).step_us;
    covered += step_us.low < 57422 && 57422 < step_us.high && step_us.high < 2 * step_us.low ? 1 : 0;
  }
  EXPECT_GE(covered, 36);
}

TEST(ScalingModel, FindsTheTerms) {
  std::mt19937_64 random(3);
  const auto weak = observe([](double scale) { return 500 + 20 * std::log2(scale); }, 0, random);
  EXPECT_EQ(fit_scaling(weak, ScalingKind::weak, {}).formula, "500 + 20 * log2(p)^1");
  const auto strong =
      observe([](double scale) { return 30 + 800 / scale + 2 * std::sqrt(scale); }, 0, random);
  const ScalingModel model = fit_scaling(strong, ScalingKind::strong, {100});
  EXPECT_EQ(model.formula, "30 + 800 * p^-1 + 2 * p^0.5");
  EXPECT_NEAR(model.projections.at(0).step_us.value, 58, 1e-6);
}

TEST(ScalingModel, DeclinesFewOrWildScales) {
  EXPECT_EQ(fit_scaling({{1, 9}, {2, 5}, {4, 3}}, ScalingKind::strong, {8}).refusal,
            "a projection needs 4 scales, and there are 3");
  EXPECT_TRUE(fit_scaling({{1, 9}, {2, 50}, {4, 3}, {8, 40}}, ScalingKind::strong, {16}).projections.empty());
}

}  // namespace
}  // namespace rankfold
