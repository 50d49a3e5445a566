#include "diagnosis/bottlenecks.hpp"

#include <algorithm>
#include <set>

#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold::diagnosis {
namespace {

using graph::Edit;

/// The ranks' idle time by cause, less what the findings' remedies take out of it.
class IdleLeft {
 public:
  IdleLeft(const Workload& workload, const JobDetails& details, const Edit& mended)
      : workload_(workload), details_(details) {
    for (const Edit::Change& change : mended.changes) {
      if (change.cause != Cause::compute)
        removed_us_[{change.rank, change.step}][change.cause] -= change.time_us;
    }
    for (const StepSample& sample : workload.samples) {
      if (!is_open(sample)) continue;
      const ByCause<double> idle_us = own_us(sample);
      auto& [sums_us, step_count] = by_rank_[sample.rank];
      ByCause<double>& of_step_us = by_step_[sample.step];
      ++step_count;
      for (const Cause cause : idle_causes) {
        for (ByCause<double>* sum_us : {&sums_us, &of_step_us, &whole_us_})
          (*sum_us)[cause] += idle_us[cause];
        if (sample.has_host_work) host_us_[cause] += sample.delay_us(cause);
      }
    }
  }

  /// No cause saves more than it takes on all ranks together.
  [[nodiscard]] double most_saved_us(Cause cause) const {
    const auto share_opened = static_cast<double>(by_rank_.size()) /
                              static_cast<double>(std::max(by_rank_.size(), workload_.by_rank.size()));
    return std::max(whole_us_[cause], host_us_[cause]) / share_opened /
           static_cast<double>(workload_.step_us.size());
  }

  [[nodiscard]] Bottleneck describe(Cause cause) const {
    const auto mean_us = [&](const auto& entry) { return entry.second.first[cause] / entry.second.second; };
    double most_us = 0;
    for (const auto& entry : by_rank_) most_us = std::max(most_us, mean_us(entry));
    std::vector<Rank> ranks;
    std::vector<double> times_us;
    for (const auto& entry : by_rank_) {
      if (mean_us(entry) < least_waiting_share * most_us) continue;
      ranks.push_back(entry.first);
      times_us.push_back(mean_us(entry));
    }
    Bottleneck found{.cause = cause, .spent_us = lower_median(std::move(times_us))};
    if (ranks.size() < by_rank_.size()) found.ranks = RankSet(std::move(ranks));
    for (const auto& [step, sums_us] : by_step_) {
      if (by_step_.size() > 1 && sums_us[cause] > lasting_share * whole_us_[cause]) found.main_step = step;
    }
    return found;
  }

  /// A mixed chain has no node of that cause. If only some timelines are open, those stand for all.
  [[nodiscard]] Edit without(Cause cause, Edit edit) const {
    edit.rules.removes[cause] = true;
    const double share =
        quotient(whole_us_[cause], std::accumulate(whole_us_.values.begin(), whole_us_.values.end(), 0.0));
    for (const StepSample& sample : workload_.samples) {
      if (sample.delays != nullptr) continue;
      const ByCause<double> idle_us = own_us(sample);
      const double time_us =
          is_open(sample) ? idle_us[cause] : share * (idle_us[Cause::unknown] + idle_us[Cause::copy]);
      if (time_us > 0) edit.changes.emplace_back(sample.rank, sample.step, cause, -time_us);
    }
    return edit;
  }

 private:
  [[nodiscard]] bool is_open(const StepSample& sample) const {
    return details_.causes.empty() || details_.causes_of(sample.rank, sample.step);
  }

  /// Where the cause of what was removed is unknown, it is the largest.
  [[nodiscard]] ByCause<double> own_us(const StepSample& sample) const {
    ByCause<double> idle_us;
    idle_us[Cause::copy] = known_or(sample.times.copy_us, 0);
    idle_us[Cause::unknown] = sample.times.idle_us - idle_us[Cause::copy];
    if (const auto causes = details_.causes_of(sample.rank, sample.step)) idle_us = causes->own_us();
    const auto removed = removed_us_.find({sample.rank, sample.step});
    if (removed == removed_us_.end()) return idle_us;
    double& largest_us = *std::max_element(idle_us.values.begin(), idle_us.values.end());
    for (const Cause cause : idle_causes) {
      double& time_us = cause == Cause::unknown ? largest_us : idle_us[cause];
      time_us = std::max(0.0, time_us - removed->second[cause]);
    }
    return idle_us;
  }

  const Workload& workload_;
  const JobDetails& details_;
  std::map<std::pair<Rank, StepId>, ByCause<double>> removed_us_;
  std::map<Rank, std::pair<ByCause<double>, double>> by_rank_;  // Sums, and the number of steps.
  std::map<StepId, ByCause<double>> by_step_;
  ByCause<double> whole_us_;
  ByCause<double> host_us_;
};

bool is_mostly_untraced(const Workload& workload) {
  double balance_us = 0;
  for (const StepCalls& step : workload.calls)
    balance_us += 2 * (step.unseen_us + step.absent_wait_us) - step.transfers_us;
  return balance_us > 0;
}

/// Each is priced by its edit, against that of another.
struct Trials {
  std::vector<Edit> edits;
  std::vector<Bottleneck> bottlenecks;
  std::vector<std::pair<size_t, size_t>> compared;  // For each of those, the edits with it and without.

  size_t add_baseline(Edit edit) {
    edits.push_back(std::move(edit));
    return edits.size() - 1;
  }

  void add(Bottleneck bottleneck, Edit edit, size_t baseline = 0) {
    bottlenecks.push_back(std::move(bottleneck));
    compared.emplace_back(baseline, add_baseline(std::move(edit)));
  }
};

Trials trials_for(const Diagnosis& diagnosis, const Workload& workload, const JobDetails& details,
                  std::vector<Bottleneck> parts) {
  using enum Bottleneck::Kind;
  const Edit& mended = diagnosis.all_remedies;
  const auto with_rules = [&](Edit::Rules rules) {
    Edit edit{.rules = rules};
    edit.add(mended);
    return edit;
  };
  Trials trials{{mended}};
  const bool is_untraced = is_mostly_untraced(workload);
  trials.add({.kind = exposed_communication, .is_untraced = is_untraced}, with_rules({.transfer_factor = 0}));
  if (diagnosis.has_meetings() && workload.is_pipeline())
    trials.add({.kind = pipeline_bubble}, with_rules({.transfer_factor = 0, .drops_meetings = true}), 1);
  for (Bottleneck& part : parts) {
    const auto factor = static_cast<float>(1 - part.transfer_share);
    if (part.remedy) {
      Edit edit = *part.remedy;
      edit.add(mended);
      if (!is_untraced) trials.add(std::move(part), std::move(edit));
    } else if (part.kind == rdma_retransmission) {
      trials.add(std::move(part), with_rules({.longest_transfer_us = 1e3 * retransmission_ms}));
    } else if (!is_untraced && part.transfer_share >= least_bottleneck_share) {
      trials.add(std::move(part), with_rules({.transfer_factor = factor}));
    }
  }
  const IdleLeft left(workload, details, mended);
  const auto may_matter = [&](Cause cause) {
    return left.most_saved_us(cause) >= least_bottleneck_share * workload.mean_step_us();
  };
  Edit::Rules only_launching;
  for (const Cause cause : idle_causes) {
    if (cause == Cause::launch_overhead || !may_matter(cause)) continue;
    trials.add(left.describe(cause), left.without(cause, mended));
    only_launching.removes[cause] = cause != Cause::copy && !workload.host_work.empty();
  }
  if (!may_matter(Cause::launch_overhead)) return trials;
  // A host that launched at once would hide all its other work behind the device's, and take the credit for
  // that.
  const size_t baseline = only_launching.removes.values == ByCause<bool>().values
                              ? 0
                              : trials.add_baseline(with_rules(only_launching));
  trials.add(left.describe(Cause::launch_overhead),
             left.without(Cause::launch_overhead, trials.edits[baseline]), baseline);
  return trials;
}

}  // namespace

std::vector<Bottleneck> find_bottlenecks(const Diagnosis& diagnosis, const Workload& workload,
                                         const JobDetails& details, std::vector<Bottleneck> parts,
                                         graph::Replayer replay) {
  Trials trials =
      workload.samples.empty() ? Trials() : trials_for(diagnosis, workload, details, std::move(parts));
  const std::vector<graph::StepEnds> ends = replay(std::move(trials.edits));
  std::vector<Bottleneck> found = std::move(trials.bottlenecks);
  for (size_t index = 0; index < found.size(); ++index)
    found[index].cost_us = price_us(ends[trials.compared[index].first], ends[trials.compared[index].second]);
  std::erase_if(found, [&](const Bottleneck& bottleneck) {
    return !(bottleneck.cost_us >= least_bottleneck_share * workload.mean_step_us());
  });
  const auto is_small = [](const Bottleneck& bottleneck, bool has_remedy) {
    return bottleneck.kind == Bottleneck::Kind::small_messages && bottleneck.remedy.has_value() == has_remedy;
  };
  // Once it is known which calls they are, the rest says nothing new.
  if (std::any_of(found.begin(), found.end(), [&](auto& own) { return is_small(own, true); }))
    std::erase_if(found, [&](auto& own) { return is_small(own, false); });
  sort_by(found, [](const Bottleneck& own) { return -own.cost_us; });
  return found;
}

void take_overhead_off(std::vector<Bottleneck>& bottlenecks, double overhead_us, const Workload& workload) {
  if (!(overhead_us > 0)) return;
  for (const Cause cause : {Cause::launch_overhead, Cause::synchronisation, Cause::host_code}) {
    for (Bottleneck& own : bottlenecks) {
      if (own.kind != Bottleneck::Kind::idle || own.cause != cause) continue;
      own.overhead_us = std::min(own.cost_us, overhead_us);
      own.cost_us -= own.overhead_us;
      overhead_us -= own.overhead_us;
    }
  }
  std::erase_if(bottlenecks,
                [&](auto& own) { return own.cost_us < least_bottleneck_share * workload.mean_step_us(); });
  sort_by(bottlenecks, [](auto& own) { return -own.cost_us; });
}

}  // namespace rankfold::diagnosis
