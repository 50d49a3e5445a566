#include "align/clocks.hpp"

#include <queue>
#include <span>

#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

constexpr double most_drift = 1e-3;  // Quartz keeps within a tenth of this.

/// The sample whose difference is the median once `drift` is taken out.
ClockSample median_sample(std::span<const ClockSample> samples, double drift) {
  std::vector<ClockSample> copy(samples.begin(), samples.end());
  const auto level = [&](const ClockSample& sample) {
    return std::pair(sample.difference_us - drift * (sample.time_us - samples.front().time_us),
                     sample.time_us);
  };
  const auto middle = copy.begin() + static_cast<ptrdiff_t>((copy.size() - 1) / 2);
  std::nth_element(copy.begin(), middle, copy.end(),
                   [&](const auto& a, const auto& b) { return level(a) < level(b); });
  return *middle;
}

ClockLine line_with_drift(const std::vector<ClockSample>& samples, double drift) {
  const ClockSample centre = median_sample(samples, drift);
  ClockLine line{centre.time_us, centre.difference_us, drift};
  std::vector<double> residuals_us;
  residuals_us.reserve(samples.size());
  for (const ClockSample& sample : samples)
    residuals_us.push_back(sample.difference_us - line.offset_at(sample.time_us));
  line.deviation_us = robust_deviation(std::move(residuals_us));
  return line;
}

ClockEdge reversed(ClockEdge edge) {
  const ClockLine line = edge.line;
  std::swap(edge.from, edge.to);
  edge.line = {line.at_us + line.offset_us, -line.offset_us, -line.drift / (1 + line.drift),
               line.deviation_us};
  for (auto& [step, jump_us] : edge.jumps_us) jump_us = -jump_us;
  return edge;
}

double variance_of(const ClockEdge& edge) {
  constexpr double unseen_jitter_us = 100;  // A few samples say little about their own spread.
  const double count = edge.sample_count;
  return (std::pow(edge.line.deviation_us, 2) + 1) / count + std::pow(unseen_jitter_us / count, 2) +
         std::pow(edge.bias_us, 2);
}

}  // namespace

ClockLine fit_clock_line(const std::vector<ClockSample>& samples) {
  constexpr size_t most_samples = 256;
  if (samples.size() > most_samples) {
    std::vector<ClockSample> spread(most_samples);
    for (size_t index = 0; index < most_samples; ++index)
      spread[index] = samples[index * samples.size() / most_samples];
    return fit_clock_line(spread);
  }
  const ClockLine flat = line_with_drift(samples, 0);
  if (samples.size() < 4) return flat;
  const ClockSample early = median_sample(std::span(samples).first(samples.size() / 2), 0);
  const ClockSample late = median_sample(std::span(samples).last(samples.size() / 2), 0);
  const double drift = (late.difference_us - early.difference_us) / (late.time_us - early.time_us);
  if (!(std::abs(drift) <= most_drift)) return flat;
  // A slope has to explain most of the spread, or it is only noise.
  const ClockLine sloped = line_with_drift(samples, drift);
  return 2 * sloped.deviation_us < flat.deviation_us ? sloped : flat;
}

/// A rank that was slow to leave one meeting is off by little, or only once. A jump stays.
ClockJumps find_clock_jumps(const std::vector<ClockSample>& samples, const ClockLine& line) {
  const double least_us = 10'000 + 10 * line.deviation_us;
  constexpr double certain_us = 1e6;
  const auto residual_us = [&](const ClockSample& sample) {
    return sample.difference_us - line.offset_at(sample.time_us);
  };
  if (std::none_of(samples.begin(), samples.end(),
                   [&](const auto& sample) { return std::abs(residual_us(sample)) > least_us; }))
    return {};
  std::map<StepId, std::vector<double>> by_step;
  for (const ClockSample& sample : samples) by_step[sample.step].push_back(residual_us(sample));
  std::vector<std::pair<StepId, double>> levels_us;
  levels_us.reserve(by_step.size());
  for (auto& [step, residuals_us] : by_step)
    levels_us.emplace_back(step, lower_median(std::move(residuals_us)));
  ClockJumps jumps;
  for (size_t index = 0; index < levels_us.size(); ++index) {
    const auto [step, level_us] = levels_us[index];
    const auto is_shared_with = [&, own_us = level_us](size_t other) {
      return other < levels_us.size() && std::abs(levels_us[other].second - own_us) < 0.02 * std::abs(own_us);
    };
    if (std::abs(level_us) > certain_us ||
        (std::abs(level_us) > least_us && (is_shared_with(index - 1) || is_shared_with(index + 1))))
      jumps[step] = level_us;
  }
  return jumps;
}

std::map<Rank, RankClock> align_clocks(std::vector<ClockEdge> edges,
                                       const std::map<Rank, double>& first_call_us) {
  sort_items(edges, [](const ClockEdge& a, const ClockEdge& b) {
    return std::tie(a.from, a.to, a.line.at_us, a.line.offset_us) <
           std::tie(b.from, b.to, b.line.at_us, b.line.offset_us);
  });
  // Each edge from both ends, by its index: a large job has too many for copies.
  std::vector<std::pair<Rank, uint32_t>> ends;
  ends.reserve(2 * edges.size());
  for (uint32_t index = 0; index < edges.size(); ++index)
    ends.insert(ends.end(), {{edges[index].from, index}, {edges[index].to, index}});
  sort_items(ends);

  std::map<Rank, RankClock> clocks;
  using Offer =
      std::tuple<double, Rank, double, double, ClockJumps>;  // Variance, rank, offset, drift, jumps.
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (const auto& [reference, at_us] : first_call_us) {
    for (offers.emplace(0, reference, 0, 0, ClockJumps()); !offers.empty();) {
      const auto [variance, rank, offset_us, drift, jumps_us] = offers.top();
      offers.pop();
      if (!clocks
               .try_emplace(rank,
                            RankClock{reference, {at_us, offset_us, drift, std::sqrt(variance)}, jumps_us})
               .second)
        continue;
      for (auto end = std::lower_bound(ends.begin(), ends.end(), std::pair(rank, 0U));
           end != ends.end() && end->first == rank; ++end) {
        const ClockEdge edge =
            edges[end->second].from == rank ? edges[end->second] : reversed(edges[end->second]);
        if (clocks.contains(edge.to)) continue;
        ClockJumps passed_on_us = jumps_us;
        for (const auto& [step, jump_us] : edge.jumps_us) passed_on_us[step] += jump_us;
        offers.emplace(variance + variance_of(edge), edge.to,
                       offset_us + edge.line.offset_at(at_us + offset_us),
                       drift + edge.line.drift * (1 + drift), std::move(passed_on_us));
      }
    }
  }
  return clocks;
}

}  // namespace rankfold
