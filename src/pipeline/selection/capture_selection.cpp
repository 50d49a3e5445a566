#include "pipeline/selection/capture_selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "pipeline/selection/dump_ranks.hpp"
#include "pipeline/selection/replica_choice.hpp"
#include "pipeline/warnings.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

std::vector<RankProfile*> of_kind(std::vector<RankProfile>& profiles, CaptureKind kind) {
  std::vector<RankProfile*> found;
  for (RankProfile& profile : profiles) {
    if (!profile.is_refused && profile.kind == kind) found.push_back(&profile);
  }
  return found;
}

class CaptureSelector {
 public:
  CaptureSelector(std::vector<RankProfile> profiles, const Plan& plan)
      : profiles_(std::move(profiles)), plan_(plan) {
    selection_.uses.resize(profiles_.size());
    for (const RankProfile& profile : profiles_) use_of(profile).keep_issues = profile.is_refused;
  }

  CaptureSelection decide() && {
    std::vector<RankProfile*> captures = of_kind(profiles_, CaptureKind::profile);
    probes_ = of_kind(profiles_, CaptureKind::probe);
    selection::ChosenRun dumps = choose_dumps();
    if (captures.empty() && !selection_.job.has_dumps) captures.swap(probes_);
    take_as_job(captures.empty() ? std::exchange(dumps, {}) : choose_replicas(captures));
    describe_job();
    admit();
    admit_probes();
    admit_dumps(dumps);
    return std::move(selection_);
  }

 private:
  CaptureUse& use_of(const RankProfile& profile) { return selection_.uses[&profile - profiles_.data()]; }

  selection::ChosenRun choose(const std::vector<RankProfile*>& captures) {
    const auto candidates = selection::candidates_among(captures, selection_.issues);
    for (const RankProfile* profile : captures)
      use_of(*profile).keep_issues = true;  // They may say why it has no rank.
    for (const auto& [profile, place] : candidates) use_of(*profile).keep_issues = false;
    selection::ChosenRun run = selection::choose_run(candidates, plan_.options.is_one_run);
    for (const RankProfile* profile : run.damaged) use_of(*profile).keep_issues = profile->may_be_cycle;
    return run;
  }

  selection::ChosenRun choose_replicas(const std::vector<RankProfile*>& captures) {
    std::map<int32_t, selection::ChosenRun> runs;
    for (const auto& [number, own] : selection::sort_into_replicas(captures)) runs[number] = choose(own);
    Replicas& replicas = selection_.job.replicas;
    if (runs.size() == 1 && !plan_.replicas.repeat_ranks) replicas = plan_.replicas;
    selection::ChosenRun run =
        runs.size() == 1 ? std::move(runs.begin()->second)
                         : selection::join_replicas(std::move(runs), plan_.options.is_one_run, replicas);
    append(selection_.issues, std::exchange(run.issues, {}));
    return run;
  }

  selection::ChosenRun choose_dumps() {
    std::vector<RankProfile*> dumps = of_kind(profiles_, CaptureKind::dump);
    const size_t count = dumps.size();
    selection::give_ranks_to_dumps(dumps, selection_.issues);
    selection::ChosenRun run = choose(dumps);
    append(selection_.issues, std::exchange(run.issues, {}));
    Job& job = selection_.job;
    job.has_dumps = count > 0;
    job.has_unplaced_dumps = dumps.size() < count;
    job.outdated_dumps = RankSet(run.outdated_ranks);
    return run;
  }

  void take_as_job(const selection::ChosenRun& run) {
    int32_t& size = selection_.job.world_size;
    for (const auto& [rank, captures] : run.captures) {
      if (captures.back()->has_data) size = captures.back()->world_size.value_or(size);
    }
    for (const Rank rank : run.outdated_ranks) highest_rank_ = std::max(highest_rank_, rank);
    for (const auto& [rank, captures] : run.captures) {
      if (size > 0 && rank >= size) {
        selection_.issues.push_back({IssueCode::mixed_runs, "world size", captures.back()->path,
                                     fmt::format("left out: the job has only {} ranks", size),
                                     Severity::warning, rank});
        continue;
      }
      candidates_.push_back(captures.back());
      for (const RankProfile* cycle : std::span(captures).first(captures.size() - 1))
        use_of(*captures.back()).earlier_cycles.push_back({cycle->path, cycle->archive, cycle->part});
    }
  }

  void describe_job() {
    Job& job = selection_.job;
    for (RankProfile* profile : candidates_) {
      if (!job.launch_arguments_json) job.launch_arguments_json = std::move(profile->launch_arguments_json);
      if (!job.layout && profile->layout && profile->layout->world_size() == job.world_size)
        job.layout = profile->layout;
      if (selection_.profiler.empty()) selection_.profiler = profile->profiler;
      job.groups.insert(profile->groups.begin(), profile->groups.end());
      highest_rank_ = std::max(highest_rank_, profile->rank.value_or(0));
    }
    has_stated_size_ = job.world_size > 0;
    if (!has_stated_size_) {
      for (const auto& [name, group] : job.groups) {
        if (!group.members.empty()) highest_rank_ = std::max(highest_rank_, group.members.back());
      }
      job.world_size = highest_rank_ + 1;
      for (const RankProfile* profile : candidates_) {
        // Ranks that we numbered ourselves have no gaps to name.
        if (!profile->numbered_by_device)
          job.world_size = std::max(job.world_size, profile->least_world_size);
      }
    }
    std::optional<RankSet> declared = plan_.expected_ranks;
    if (!declared && !candidates_.empty() && !candidates_.front()->sampled_ranks.empty())
      declared = candidates_.front()->sampled_ranks;
    job.expected = declared.value_or(RankSet::first(job.world_size));
    job.world_size = std::max(job.world_size, job.expected.back() + 1);
    // Without a stated world size, any declaration may be a sample.
    job.is_sample = declared && (job.expected.size() < job.world_size || !job.launch_arguments_json);
  }

  void admit() {
    std::vector<Rank> found;
    for (RankProfile* profile : candidates_) {
      const Rank rank = profile->rank.value_or(0);
      if (plan_.selected_ranks && !plan_.selected_ranks->contains(rank)) continue;
      found.push_back(rank);
      use_of(*profile).rank = rank;
      use_of(*profile).replica = selection_.job.replicas.place_of(rank);
      use_of(*profile).keep_issues = true;
      selection_.has_text_input = selection_.has_text_input || profile->is_text;
      // Copies, since a few bytes kept of each profile would keep all their memory from the system.
      selection_.sites[rank] = {profile->path, profile->host, profile->devices};
      for (const CaptureAddress& cycle : use_of(*profile).earlier_cycles) {
        selection_.sites[rank].earlier_paths.push_back(cycle.path);
        selection_.job.has_cycles = true;
      }
    }
    selection_.job.found = RankSet(found);
    // A rank that is there counts, even if it was not expected.
    append(found, selection_.job.expected.to_vector());
    selection_.job.expected = RankSet(std::move(found));
    if (selection_.job.found.empty()) return;
    std::vector<Rank> missing = selection_.job.expected.to_vector();
    std::erase_if(missing, [&](Rank rank) { return selection_.job.found.contains(rank); });
    if (!selection_.job.lists_missing_ranks()) {
      selection_.issues.push_back(
          {IssueCode::missing_rank, "profile", "", ranks_in_warning(RankSet(std::move(missing)))});
      return;
    }
    for (const Rank rank : missing)
      selection_.issues.push_back(
          {IssueCode::missing_rank, "profile", "", "none was found", Severity::warning, rank});
  }

  /// Expected or not: jobs profile a few ranks, and dump them all.
  void admit_dumps(const selection::ChosenRun& run) {
    for (const auto& [rank, captures] : run.captures) {
      const RankProfile& dump = *captures.back();
      use_of(dump) = {rank, true, true};
      if (!has_stated_size_ || !dump.world_size || dump.world_size == selection_.job.world_size) continue;
      selection_.issues.push_back(
          {IssueCode::mixed_runs, "dump", dump.path,
           fmt::format("it is of a job of {}, and the profiles are of one of {}; both were read",
                       counted(*dump.world_size, "rank"), selection_.job.world_size),
           Severity::warning, rank});
    }
  }

  /// Each rank's newest, even if the rank left no profile: its memory may say why.
  void admit_probes() {
    sort_items(probes_, [](auto* a, auto* b) {
      return std::tie(b->captured_at_ms, a->path) < std::tie(a->captured_at_ms, b->path);
    });
    std::set<Rank> probed;
    for (RankProfile* probe : probes_) {
      if (probes_.size() == 1 && !probe->rank && selection_.job.found.size() == 1)
        probe->rank = selection_.job.found.at(0);
      if (!probe->rank) {
        selection_.issues.push_back(
            {IssueCode::unknown_rank, "probe", probe->path, "left out: give the probe --rank"});
        continue;
      }
      const Rank rank = probe->rank.value_or(0);
      if (const auto size = probe->world_size;
          size && (has_stated_size_ ? size != selection_.job.world_size : size <= highest_rank_)) {
        selection_.issues.push_back(
            {IssueCode::mixed_runs, "probe", probe->path,
             fmt::format("left out: it was one of {}, and the job has {}; start one probe for each rank",
                         *size, counted(selection_.job.world_size, "rank")),
             Severity::warning, rank});
        continue;
      }
      if (!selection_.job.expected.contains(rank) || !probed.insert(rank).second) continue;
      use_of(*probe) = {rank, true, true};
      const auto site = selection_.sites.find(rank);
      if (site != selection_.sites.end() && !site->second.host) site->second.host = probe->host;
    }
  }

  std::vector<RankProfile> profiles_;
  std::vector<RankProfile*> probes_;
  const Plan& plan_;
  std::vector<RankProfile*> candidates_;  // Each rank's newest capture.
  Rank highest_rank_ = 0;
  bool has_stated_size_ = false;
  CaptureSelection selection_;
};

}  // namespace

std::vector<CaptureKind> kinds_in_doubt(std::vector<RankProfile>& profiles) {
  std::vector<CaptureKind> kinds;
  Issues reported_later;
  for (const CaptureKind kind : {CaptureKind::profile, CaptureKind::dump}) {
    std::vector<RankProfile*> captures = of_kind(profiles, kind);
    if (kind == CaptureKind::dump) selection::give_ranks_to_dumps(captures, reported_later);
    for (const auto& [number, own] : selection::sort_into_replicas(captures)) {
      const auto candidates = selection::candidates_among(own, reported_later);
      // Files without a rank may turn out to be one process's.
      if ((candidates.empty() && !own.empty()) || selection::are_in_doubt(candidates)) kinds.push_back(kind);
    }
  }
  return kinds;
}

CaptureSelection select_captures(std::vector<RankProfile> profiles, const Plan& plan) {
  return CaptureSelector(std::move(profiles), plan).decide();
}

}  // namespace rankfold
