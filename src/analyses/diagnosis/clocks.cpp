#include "analyses/diagnosis/clocks.hpp"

#include <queue>
#include <span>

#include "support/statistics.hpp"

namespace rankfold::diagnosis {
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

double variance_of(const ClockEdge& edge) {
  constexpr double unseen_jitter_us = 100;  // A few samples say little about their own spread.
  const double count = edge.sample_count;
  return (std::pow(edge.line.deviation_us, 2) + 1) / count + std::pow(unseen_jitter_us / count, 2);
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

std::map<Rank, RankClock> align_clocks(std::vector<ClockEdge> edges,
                                       const std::map<Rank, double>& first_call_us) {
  std::sort(edges.begin(), edges.end(), [](const ClockEdge& a, const ClockEdge& b) {
    return std::tie(a.from, a.to, a.line.at_us, a.line.offset_us) <
           std::tie(b.from, b.to, b.line.at_us, b.line.offset_us);
  });
  std::map<Rank, std::vector<ClockEdge>> leaving;
  for (const ClockEdge& edge : edges) {
    const ClockLine& line = edge.line;
    leaving[edge.from].push_back(edge);
    leaving[edge.to].push_back(
        {edge.to,
         edge.from,
         {line.at_us + line.offset_us, -line.offset_us, -line.drift / (1 + line.drift), line.deviation_us},
         edge.sample_count});
  }

  std::map<Rank, RankClock> clocks;
  using Offer = std::tuple<double, Rank, double, double>;  // Variance, rank, offset and drift.
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (const auto& [reference, at_us] : first_call_us) {
    for (offers.emplace(0, reference, 0, 0); !offers.empty();) {
      const auto [variance, rank, offset_us, drift] = offers.top();
      offers.pop();
      if (!clocks.try_emplace(rank, RankClock{reference, {at_us, offset_us, drift, std::sqrt(variance)}})
               .second)
        continue;
      for (const ClockEdge& edge : leaving[rank]) {
        if (clocks.contains(edge.to)) continue;
        offers.emplace(variance + variance_of(edge), edge.to,
                       offset_us + edge.line.offset_at(at_us + offset_us),
                       drift + edge.line.drift * (1 + drift));
      }
    }
  }
  return clocks;
}

}  // namespace rankfold::diagnosis
