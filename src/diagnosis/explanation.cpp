#include "diagnosis/explanation.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/findings/peer_comparison.hpp"
#include "diagnosis/places.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

/// The middle one, by computing, of the sound ranks of this one's stage; or else of those of all stages. A
/// rank that is named for another cause is sound in this one.
std::optional<Rank> sound_peer_of(Rank rank, const Suspect& own_finding, const Diagnosis& diagnosis,
                                  const Workload& workload) {
  for (const bool keeps_to_stage : {true, false}) {
    std::vector<std::pair<double, Rank>> peers;
    for (const auto& [other, own] : workload.by_rank) {
      const bool is_named = std::any_of(
          diagnosis.findings.begin(), diagnosis.findings.end(), [&, other = other](const Suspect& finding) {
            return finding.pauses.empty() && finding.cause != Cause::transfer &&
                   (finding.cause == Cause::compute) == (own_finding.cause == Cause::compute) &&
                   finding.ranks.contains(other);
          });
      if (!is_named && (!keeps_to_stage || workload.stage_of.at(other) == workload.stage_of.at(rank)))
        peers.emplace_back(
            mean(measured(own, [&](size_t i) { return workload.samples[i].times.compute_us; })), other);
    }
    sort_items(peers);
    if (!peers.empty()) return peers[(peers.size() - 1) / 2].second;
  }
  return std::nullopt;
}

std::optional<std::pair<Excerpt, Excerpt>> contrast_with_peer(const Suspect& finding,
                                                              const Diagnosis& diagnosis,
                                                              const Workload& workload) {
  const std::vector<Rank> ranks = finding.ranks.to_vector();
  const auto rank =
      std::find_if(ranks.begin(), ranks.end(), [&](Rank own) { return workload.by_rank.contains(own); });
  const auto peer = rank == ranks.end() ? std::nullopt : sound_peer_of(*rank, finding, diagnosis, workload);
  if (!peer) return std::nullopt;
  const auto is_concerned = [&](StepId step) { return finding.covers(step); };
  return {{{*rank, workload.steps_of(*rank, is_concerned)}, {*peer, workload.steps_of(*peer, is_concerned)}}};
}

/// The job's step ends with its last rank, so the start of an early rank's next step still lies within it.
void move_pauses_to_job_steps(Suspect& finding, Cause cause, const Workload& workload,
                              const JobDetails& details) {
  double longest_us = 0;
  for (Pause& pause : finding.pauses) {
    const std::optional<StepCauses> causes = details.causes_of(pause.rank, pause.step);
    if (causes && 2 * (causes->own_us()[cause] - causes->cut_us()[cause]) > pause.time_us &&
        workload.step_us.contains(pause.step - 1))
      --pause.step;
    if (pause.time_us > longest_us) finding.numbers["longest_pause_step"] = pause.step;
    longest_us = std::max(longest_us, pause.time_us);
  }
}

}  // namespace

RankSet sample_of(const RankSet& ranks) {
  constexpr int64_t most_ranks = 8;
  std::vector<Rank> sample;
  for (int64_t index = 0; index < most_ranks && !ranks.empty(); ++index)
    sample.push_back(ranks.at(static_cast<int32_t>(index * ranks.size() / most_ranks)));
  return RankSet(std::move(sample));
}

void explain_findings(Diagnosis& diagnosis, const Workload& workload, const JobSteps& steps,
                      JobDetails& details) {
  std::map<Rank, std::vector<std::vector<StepId>>> questions;
  std::vector<Rank> wanted;
  for (Suspect& finding : diagnosis.findings) {
    if (!finding.contrast && finding.cause != Cause::transfer)
      finding.contrast = contrast_with_peer(finding, diagnosis, workload);
    if (!finding.contrast) continue;
    for (const Excerpt& side : {finding.contrast->first, finding.contrast->second}) {
      questions[side.rank].push_back(side.steps);
      wanted.push_back(side.rank);
    }
  }
  details.load(steps, RankSet(std::move(wanted)));
  auto answers = details.times_in(std::move(questions));
  std::map<Rank, size_t> taken_counts;
  const auto next_answer = [&](Rank rank) {
    return answers.contains(rank) ? answers[rank].at(taken_counts[rank]++) : NamedTimes();
  };
  for (Suspect& finding : diagnosis.findings) {
    Difference difference{finding.cause.value_or(Cause::unknown)};
    if (finding.contrast) {
      const NamedTimes own = next_answer(finding.contrast->first.rank);
      const NamedTimes usual = next_answer(finding.contrast->second.rank);
      difference = finding.cause == Cause::compute ? computing_difference(own, usual)
                                                   : idle_difference(own, usual, finding.cause);
    }
    finding.names["cause"] = name_of(difference.cause);
    if (difference.is_dispatch) finding.numbers["is_dispatch"] = 1;
    if (!difference.location.empty()) finding.names["location"] = difference.location;
    move_pauses_to_job_steps(finding, difference.cause, workload, details);
  }
}

std::map<Rank, ByCause<std::string>> locate_critical_path(const Diagnosis& diagnosis,
                                                          const Workload& workload, JobDetails& details) {
  std::map<Rank, std::vector<std::vector<StepId>>> questions;
  for (const graph::PathPart& part : diagnosis.critical_path) {
    if (details.causes.contains(part.rank) && !questions.contains(part.rank))
      for (auto& steps = questions[part.rank].emplace_back();
           const auto& [step, length_us] : workload.step_us)
        steps.push_back(step);
  }
  std::map<Rank, ByCause<std::string>> locations;
  for (const auto& [rank, times] : details.times_in(std::move(questions))) {
    ByCause<std::map<std::string, double>> by_place;
    for (const auto& [key, time_ns] : times.front().idle_ns)
      by_place[key.first][key.second] += static_cast<double>(time_ns);
    for (const Cause cause : idle_causes) locations[rank][cause] = place_covering(by_place[cause]);
    locations[rank][Cause::compute] = dominant_work(times.front());
  }
  return locations;
}

void locate_bottlenecks(Diagnosis& diagnosis, const Workload& workload, JobDetails& details) {
  std::vector<Rank> opened;
  opened.reserve(details.causes.size());
  for (const auto& [rank, causes] : details.causes) opened.push_back(rank);
  std::map<Rank, std::vector<std::vector<StepId>>> questions;
  for (const Rank rank : sample_of(RankSet(std::move(opened))).to_vector()) {
    // A stall of the same cause may have another place.
    std::set<StepId> paused;
    for (const Suspect& finding : diagnosis.findings) {
      for (const graph::Edit::Change& change : finding.remedy.changes) {
        if (change.rank == rank && change.cause != Cause::compute) paused.insert(change.step);
      }
    }
    std::vector<StepId>& steps = questions[rank].emplace_back();
    for (const auto& [step, length_us] : workload.step_us) {
      if (!paused.contains(step)) steps.push_back(step);
    }
  }
  ByCause<std::map<std::string, double>> by_place;
  ByCause<double> longest_us;      // The mean over the ranks.
  double dispatch_balance_ns = 0;  // Against the rest of the host's code.
  const auto rank_count = static_cast<double>(questions.size());
  for (const auto& [rank, times] : details.times_in(std::move(questions))) {
    for (const auto& [key, time_ns] : times.front().idle_ns)
      by_place[key.first][key.second] += static_cast<double>(time_ns);
    dispatch_balance_ns += 2 * static_cast<double>(times.front().dispatch_ns);
    for (const Cause cause : idle_causes)
      longest_us[cause] += microseconds_of(times.front().longest_idle_ns[cause]) / rank_count;
  }
  for (const auto& [place, time_ns] : by_place[Cause::host_code]) dispatch_balance_ns -= time_ns;
  for (Bottleneck& bottleneck : diagnosis.bottlenecks) {
    if (bottleneck.kind != Bottleneck::Kind::idle) continue;
    bottleneck.is_dispatch = bottleneck.cause == Cause::host_code && dispatch_balance_ns > 0;
    if (!bottleneck.is_dispatch) bottleneck.location = place_covering(by_place[bottleneck.cause]);
    if (2 * longest_us[bottleneck.cause] > bottleneck.spent_us * static_cast<double>(workload.step_us.size()))
      bottleneck.longest_us = longest_us[bottleneck.cause];
  }
}

}  // namespace rankfold::diagnosis
