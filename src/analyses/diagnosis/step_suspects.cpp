#include <fmt/core.h>

#include <set>

#include "analyses/diagnosis/suspect.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

// Each is a share of the peers' computing time.
constexpr double least_rank_excess = 0.04;
constexpr double least_stage_excess = 0.08;  // An output layer alone adds a few percent.
constexpr double least_rotating_excess = 0.06;
constexpr double least_uncertain_idle_excess =
    0.12;  // In one step or between stages, where it varies far more.
constexpr double least_quick_shortfall = 0.15;
constexpr double least_stall = 0.02;
constexpr double most_noise = 0.025;  // Any more spread than this is uneven work.

template <class Measure>
std::vector<double> measured(const std::vector<size_t>& indexes, const Measure& measure) {
  std::vector<double> values(indexes.size());
  std::transform(indexes.begin(), indexes.end(), values.begin(), measure);
  return values;
}

/// One measure of every sample against the same measure of its peers.
class PeerComparison {
 public:
  PeerComparison(const Workload& workload, std::vector<double> values_us, double least_excess,
                 double least_excess_of_a_stage = HUGE_VAL)
      : workload_(workload),
        values_us_(std::move(values_us)),
        usual_us_(values_us_.size()),
        scale_us_(values_us_.size()) {
    for (const auto& [key, peers] : workload.peers) {
      const double usual_us = lower_median(measured(peers, [&](size_t i) { return values_us_[i]; }));
      const double scale_us =
          lower_median(measured(peers, [&](size_t i) { return workload.samples[i].times.computing_us; }));
      for (const size_t index : peers) {
        usual_us_[index] = usual_us;
        scale_us_[index] = scale_us;
      }
    }
    noise = noise_of_the_fast_side();
    hold_stages_to_each_other(least_excess_of_a_stage);
    for (const auto& [rank, own] : workload.by_rank) {
      const double steps = std::min(4.0, static_cast<double>(own.size()));
      // The lower quartile, so that the rank has to be slow in nearly every step.
      const double lasting = lower_quantile(measured(own, [&](size_t i) { return excess(i); }), 0.25);
      if (lasting > std::max(least_excess, 5.5 / steps * noise)) outliers.insert(rank);
    }
    leave_outliers_out_of_the_usual();
  }

  [[nodiscard]] double excess(size_t sample) const {
    return (values_us_[sample] - usual_us_[sample]) / scale_us_[sample];
  }
  [[nodiscard]] double usual_us(size_t sample) const { return usual_us_[sample]; }

  /// The rank's mean excess, without the steps in which something else made it slower still.
  [[nodiscard]] double lasting_excess(Rank rank) const {
    std::vector<double> shares = measured(workload_.by_rank.at(rank), [&](size_t i) { return excess(i); });
    const double typical = lower_median(shares);
    std::erase_if(shares,
                  [&](double share) { return share > typical + (1 + typical) * least_rotating_excess; });
    return mean(shares);
  }

  [[nodiscard]] Outlier outlier(Rank rank) const {
    const std::vector<size_t>& own = workload_.by_rank.at(rank);
    return {rank, mean(measured(own, [&](size_t i) { return values_us_[i]; })),
            mean(measured(own, [&](size_t i) { return usual_us_[i]; }))};
  }

  double noise;
  std::set<Rank> outliers;

 private:
  /// No straggler can widen it. Nor does a rank that is far quicker in each of several steps: that is no
  /// chance.
  [[nodiscard]] double noise_of_the_fast_side() const {
    std::vector<double> shortfalls;
    for (const auto& [rank, own] : workload_.by_rank) {
      const std::vector<double> excesses = measured(own, [&](size_t i) { return excess(i); });
      if (own.size() >= 3 && lower_quantile(excesses, 1) < -least_quick_shortfall) continue;
      std::copy_if(excesses.begin(), excesses.end(), std::back_inserter(shortfalls),
                   [](double share) { return share < 0; });
    }
    return shortfalls.empty() ? 0 : robust_deviation(std::move(shortfalls));
  }

  /// Where a whole stage is that far out, the usual is that of the other stages.
  void hold_stages_to_each_other(double least_excess) {
    std::map<StepId, std::vector<double>> by_step;
    for (const auto& [key, peers] : workload_.peers) by_step[key.second].push_back(usual_us_[peers.front()]);
    for (const auto& [key, peers] : workload_.peers) {
      const double others_us = lower_median(by_step[key.second]);
      if (usual_us_[peers.front()] - others_us <= least_excess * scale_us_[peers.front()]) continue;
      for (const size_t index : peers) usual_us_[index] = others_us;
    }
  }

  void leave_outliers_out_of_the_usual() {
    for (const auto& [key, peers] : workload_.peers) {
      std::vector<size_t> sound = peers;
      std::erase_if(sound, [&](size_t i) {
        return outliers.contains(workload_.samples[i].rank) || excess(i) > least_rotating_excess;
      });
      if (sound.empty()) continue;
      const double usual_us = mean(measured(sound, [&](size_t i) { return values_us_[i]; }));
      for (const size_t index : peers) usual_us_[index] = usual_us;
    }
  }

  const Workload& workload_;
  std::vector<double> values_us_;
  std::vector<double> usual_us_;
  std::vector<double> scale_us_;
};

std::vector<double> column_of(const Workload& workload, double StepTimes::*field) {
  std::vector<double> values_us;
  values_us.reserve(workload.samples.size());
  for (const Sample& sample : workload.samples) values_us.push_back(known_or(sample.times.*field, 0));
  return values_us;
}

std::vector<double> stall_of_each_sample(const Workload& workload, const Remedy& removal) {
  std::vector<double> stall_us(workload.samples.size());
  for (const Remedy::Work& work : removal.work) {
    const auto sample =
        std::partition_point(workload.samples.begin(), workload.samples.end(), [&](const Sample& other) {
          return std::tie(other.step, other.rank) < std::tie(work.step, work.rank);
        });
    stall_us[sample - workload.samples.begin()] = -work.in_stall_us;
  }
  return stall_us;
}

/// `fair_us` is each sample's computing time once slow ranks keep their peers' pace.
std::vector<Suspect> find_heavy_stages(const Workload& workload, const std::vector<double>& fair_us,
                                       const RankSites& sites) {
  std::map<size_t, std::vector<double>> by_stage;
  for (const auto& [key, peers] : workload.peers) {
    by_stage[key.first].push_back(lower_median(measured(peers, [&](size_t i) { return fair_us[i]; })));
  }
  std::vector<double> stage_us;
  stage_us.reserve(by_stage.size());
  for (const auto& [stage, steps_us] : by_stage) stage_us.push_back(lower_median(steps_us));
  if (stage_us.size() < 2) return {};
  const double usual_us = lower_median(stage_us);

  std::vector<Suspect> suspects;
  for (const auto& [stage, steps_us] : by_stage) {
    const double excess_us = lower_median(steps_us) - usual_us;
    if (excess_us < least_stage_excess * usual_us) continue;
    std::vector<Rank> ranks = workload.stages[stage].to_vector();
    std::erase_if(ranks, [&](Rank rank) { return !sites.contains(rank); });
    Suspect& suspect = suspects.emplace_back(Suspect{"stage_imbalance", RankSet(std::move(ranks))});
    suspect.sign = fmt::format(
        "pipeline stage {}, {}, computes {:.0f} % longer than the other stages ({} against {} a step)", stage,
        ranks_with_sites(suspect.ranks, sites), 100 * excess_us / usual_us,
        readable_time(usual_us + excess_us), readable_time(usual_us));
    // The work does not vanish: it is spread over all stages.
    const double share_us = excess_us / static_cast<double>(workload.stages.size());
    for (const Sample& sample : workload.samples) {
      const bool is_heavy = suspect.ranks.contains(sample.rank);
      suspect.remedy.work.push_back({sample.rank, sample.step, share_us - (is_heavy ? excess_us : 0), 0});
      if (is_heavy) suspect.last_resort.work.push_back({sample.rank, sample.step, -excess_us, 0});
    }
  }
  return suspects;
}

std::optional<Suspect> find_rotating_straggler(const Workload& workload, const std::vector<double>& fair_us,
                                               double noise) {
  Suspect suspect{"workload_imbalance"};
  std::map<StepId, std::pair<double, Rank>> latest;  // The greatest excess, and whose it is.
  for (const auto& [key, peers] : workload.peers) {
    const std::vector<double> values_us = measured(peers, [&](size_t i) { return fair_us[i]; });
    const double usual_us = lower_median(values_us);
    const double even_us = mean(values_us);
    for (const size_t index : peers) {
      const Sample& sample = workload.samples[index];
      latest[sample.step] = std::max(latest[sample.step], {fair_us[index] / usual_us - 1, sample.rank});
      suspect.remedy.work.push_back({sample.rank, sample.step, even_us - fair_us[index], 0});
    }
  }
  // The greatest of many normal values lies about this many deviations out.
  const double by_chance =
      std::sqrt(2 * std::log(static_cast<double>(std::max<size_t>(2, workload.by_rank.size()))));
  const double threshold = std::max(least_rotating_excess, (by_chance + 2) * std::min(noise, most_noise));
  std::vector<double> excesses;
  std::vector<Rank> late_ranks;
  for (const auto& [step, worst] : latest) {
    if (worst.first <= threshold) continue;
    excesses.push_back(worst.first);
    late_ranks.push_back(worst.second);
  }
  const RankSet different(late_ranks);
  if (different.size() < 2 || 4 * excesses.size() < 3 * latest.size()) return std::nullopt;
  suspect.sign = fmt::format(
      "in {} of {} steps some rank computes {:.0f} % longer than its peers, but not always the same: "
      "{} take turns, such as {}",
      excesses.size(), latest.size(), 100 * mean(excesses), counted(different.size(), "rank"),
      different.ranges(4));
  return suspect;
}

}  // namespace

std::vector<Suspect> find_uneven_compute(const Workload& workload, const RankSites& sites) {
  std::vector<double> fair_us = column_of(workload, &StepTimes::computing_us);
  const PeerComparison comparison(workload, fair_us, least_rank_excess);
  std::vector<Outlier> outliers;
  for (const Rank rank : comparison.outliers) {
    Outlier& outlier = outliers.emplace_back(comparison.outlier(rank));
    const double pace = 1 + comparison.lasting_excess(rank);
    for (const size_t index : workload.by_rank.at(rank)) {
      const double own_us = std::exchange(fair_us[index], fair_us[index] / pace);
      outlier.remedy.work.push_back({rank, workload.samples[index].step, fair_us[index] - own_us, 0});
    }
  }
  auto suspects =
      suspects_from("slow_compute", outliers, sites, [](double own_us, double usual_us, bool is_plural) {
        return fmt::format("{} {:.0f} % longer than {} peers ({} against {} a step)",
                           is_plural ? "compute" : "computes", 100 * (own_us / usual_us - 1),
                           is_plural ? "their" : "its", readable_time(own_us), readable_time(usual_us));
      });
  append(suspects, find_heavy_stages(workload, fair_us, sites));
  if (auto rotating = find_rotating_straggler(workload, fair_us, comparison.noise))
    suspects.push_back(std::move(*rotating));
  return suspects;
}

RankSet find_quick_ranks(const Workload& workload) {
  const PeerComparison comparison(workload, column_of(workload, &StepTimes::computing_us), HUGE_VAL);
  std::vector<Rank> ranks;
  for (const auto& [rank, own] : workload.by_rank) {
    if (lower_quantile(measured(own, [&](size_t i) { return -comparison.excess(i); }), 0.25) >
        least_quick_shortfall)
      ranks.push_back(rank);
  }
  return RankSet(std::move(ranks));
}

Remedy find_stalls(const Workload& workload) {
  const std::vector<Sample>& samples = workload.samples;
  const auto free_us = [&](size_t i) { return samples[i].times.free_us; };
  const auto gap_us = [&](size_t i) {
    return samples[i].calls != nullptr ? samples[i].calls->longest_gap_us : 0;
  };
  std::vector<double> stall_us(samples.size());
  std::map<StepId, std::vector<size_t>> by_step;
  for (const auto& [key, peers] : workload.peers) append(by_step[key.second], peers);
  for (const auto& [step, all] : by_step) {
    // Against the whole job, since a whole stage may be waiting.
    const double usual_free_us = lower_quantile(measured(all, free_us), 0.25);
    const double usual_gap_us = lower_quantile(measured(all, gap_us), 0.25);
    for (const size_t index : all) {
      const double idle_us = free_us(index) - usual_free_us;
      const double in_one_gap_us = std::min(idle_us, gap_us(index) - usual_gap_us);
      if (idle_us > 0 && 2 * in_one_gap_us >= idle_us) stall_us[index] = in_one_gap_us;
    }
  }
  Remedy removal;
  for (const auto& [rank, own] : workload.by_rank) {
    if (lower_median(measured(own, [&](size_t i) { return stall_us[i] / samples[i].times.computing_us; })) <
        least_stall)
      continue;
    for (const size_t index : own) removal.work.push_back({rank, samples[index].step, 0, -stall_us[index]});
  }
  return removal;
}

std::vector<Suspect> find_host_delays(const Workload& workload, const Remedy& stalls,
                                      const Remedy& hidden_waits, const RankSites& sites) {
  const std::vector<double> stall_us = stall_of_each_sample(workload, stalls);
  const std::vector<double> hidden_us = stall_of_each_sample(workload, hidden_waits);
  std::vector<double> idle_us = column_of(workload, &StepTimes::free_us);
  std::transform(idle_us.begin(), idle_us.end(), hidden_us.begin(), idle_us.begin(), std::minus<>());
  const bool is_one_step = workload.step_us.size() == 1 && workload.step_us.begin()->first != unmarked_step;
  const PeerComparison comparison(workload, idle_us,
                                  is_one_step ? least_uncertain_idle_excess : least_rank_excess,
                                  least_uncertain_idle_excess);
  const PeerComparison overlap(workload, column_of(workload, &StepTimes::overlapped_us), least_rank_excess);

  std::vector<Outlier> outliers;
  for (const Rank rank : comparison.outliers) {
    Outlier& outlier = outliers.emplace_back(comparison.outlier(rank));
    for (const size_t index : workload.by_rank.at(rank)) {
      const Sample& sample = workload.samples[index];
      const double excess_us = std::max(0.0, idle_us[index] - comparison.usual_us(index));
      const double at_once_us = std::min(excess_us, stall_us[index]);
      // Idling under its own transfers shows as communication, where its peers compute under theirs.
      const double masked_us = std::clamp(overlap.usual_us(index) - known_or(sample.times.overlapped_us, 0),
                                          0.0, sample.calls != nullptr ? sample.calls->hideable_us : 0);
      outlier.remedy.work.push_back({rank, sample.step, at_once_us - excess_us - masked_us, -at_once_us});
    }
  }
  return suspects_from("host_delay", outliers, sites, [](double own_us, double usual_us, bool is_plural) {
    return fmt::format("{} idle for {} a step, against {} on {} peers", is_plural ? "stand" : "stands",
                       readable_time(own_us), readable_time(usual_us), is_plural ? "their" : "its");
  });
}

}  // namespace rankfold::diagnosis
