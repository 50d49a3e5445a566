#include "pipeline/capture_selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "pipeline/rank_reading.hpp"
#include "pipeline/warnings.hpp"
#include "support/collector.hpp"
#include "support/function_ref.hpp"

namespace rankfold {
namespace {

int64_t age_order(const RankProfile& profile) { return profile.captured_at_ms.value_or(INT64_MIN); }

OwnedText layout_of(const RankProfile& profile) {
  if (!profile.layout) return std::nullopt;
  const Layout& layout = *profile.layout;
  return fmt::format("TP {} x CP {} x DP {} x PP {}", layout.tensor, layout.context, layout.data,
                     layout.pipeline);
}

/// Its id is made afresh for each launch by most framework versions.
OwnedText world_group_of(const RankProfile& profile) {
  for (const auto& [name, group] : profile.groups) {
    if (group.role == "default_group") return group.id;
  }
  return std::nullopt;
}

class CaptureSelector {
 public:
  CaptureSelector(std::vector<RankProfile> profiles, const Plan& plan)
      : profiles_(std::move(profiles)), plan_(plan) {
    selection_.uses.resize(profiles_.size());
    for (RankProfile& profile : profiles_) {
      if (profile.is_refused) {
        use_of(profile).keep_issues = true;
      } else {
        (profile.kind == CaptureKind::probe  ? probes_
         : profile.kind == CaptureKind::dump ? dumps_
                                             : candidates_)
            .push_back(&profile);
      }
    }
    selection_.job.has_dumps = !dumps_.empty();
    if (candidates_.empty()) candidates_.swap(dumps_);
    if (candidates_.empty()) candidates_.swap(probes_);
    std::sort(candidates_.begin(), candidates_.end(), [](auto* a, auto* b) { return a->path < b->path; });
  }

  CaptureSelection decide() && {
    keep_one_run("profiler",
                 [](const RankProfile& p) { return p.profiler.empty() ? OwnedText() : p.profiler; });
    keep_one_run("world size", [](const RankProfile& p) {
      return p.world_size ? std::to_string(*p.world_size) : OwnedText();
    });
    keep_one_run("layout", &layout_of, /*may_vary=*/true);
    keep_one_run("world group", &world_group_of, /*may_vary=*/true);
    settle_ranks();
    keep_newest();
    describe_job();
    admit();
    admit_probes();
    admit_dumps();
    return std::move(selection_);
  }

 private:
  CaptureUse& use_of(const RankProfile& profile) { return selection_.uses[&profile - profiles_.data()]; }

  /// Leaves out, as `code`, each capture for which `fault_of` has something to say.
  void leave_out(IssueCode code, std::string_view subject,
                 FunctionRef<OwnedText(const RankProfile&)> fault_of) {
    std::erase_if(candidates_, [&](const RankProfile* profile) {
      OwnedText fault = fault_of(*profile);
      if (!fault) return false;
      selection_.issues.push_back(
          {code, std::string(subject), profile->path, std::move(*fault), Severity::warning, profile->rank});
      use_of(*profile).keep_issues = code == IssueCode::unknown_rank;
      return true;
    });
  }

  /// Captures that disagree on `trait` come from different runs. The newest run is kept, unless it
  /// is less than half the size of another, as a helper program's profile is.
  void keep_one_run(std::string_view trait, FunctionRef<OwnedText(const RankProfile&)> value_of,
                    bool may_vary = false) {
    struct Run {
      std::set<Rank> ranks;
      size_t unranked = 0;
      std::pair<int, int64_t> merit{0, INT64_MIN};
      [[nodiscard]] size_t size() const { return ranks.size() + unranked; }
    };
    std::map<std::string, Run> runs;
    size_t largest = 0;
    for (const RankProfile* profile : candidates_) {
      const OwnedText value = value_of(*profile);
      if (!value || !profile->has_data) continue;
      Run& run = runs[*value];
      if (profile->rank) {
        run.ranks.insert(*profile->rank);
      } else {
        ++run.unranked;
      }
      run.merit = std::max(run.merit, {profile->richness, age_order(*profile)});
      largest = std::max(largest, run.size());
    }
    // A trait that differs on nearly every rank does not tell runs apart.
    if (runs.size() < 2 || (may_vary && largest < 2)) return;
    const auto preference_of = [&](const auto& entry) {
      return std::tuple(2 * entry.second.size() > largest, entry.second.merit, entry.second.size());
    };
    const std::string kept = std::max_element(runs.begin(), runs.end(), [&](const auto& a, const auto& b) {
                               return preference_of(a) < preference_of(b);
                             })->first;
    leave_out(IssueCode::mixed_runs, trait, [&](const RankProfile& profile) -> OwnedText {
      const OwnedText value = value_of(profile);
      if (!value || value == kept) return std::nullopt;
      return fmt::format("left out: its {} is {}, and the job's is {}", trait, *value, kept);
    });
  }

  void settle_ranks() {
    const bool has_ranks =
        std::any_of(candidates_.begin(), candidates_.end(), [](auto* p) { return p->rank; });
    if (!has_ranks && candidates_.size() == 1) candidates_.front()->rank = 0;
    if (!has_ranks && candidates_.size() > 1) number_by_device();
    leave_out(IssueCode::unknown_rank, "rank", [](const RankProfile& profile) {
      return profile.rank ? OwnedText()
                          : "left out: no file name or info file gives its rank; see --rank-pattern";
    });
    for (const RankProfile* profile : candidates_) {
      if (profile->world_size && profile->has_data) selection_.job.world_size = *profile->world_size;
    }
    leave_out(IssueCode::mixed_runs, "world size", [&](const RankProfile& profile) {
      const int32_t size = selection_.job.world_size;
      return size == 0 || profile.rank < size ? OwnedText()
                                              : fmt::format("left out: the job has only {} ranks", size);
    });
  }

  void number_by_device() {
    using Place = std::pair<std::string, std::vector<int32_t>>;
    std::map<Place, std::vector<RankProfile*>> places;
    for (RankProfile* profile : candidates_) {
      if (profile->numbered_by_device)
        places[{profile->host ? profile->host->uid : "", profile->devices}].push_back(profile);
    }
    Rank next = 0;
    for (const auto& [place, captures] : places) {
      for (RankProfile* profile : captures) profile->rank = next;
      ++next;
    }
  }

  void keep_newest() {
    std::stable_sort(candidates_.begin(), candidates_.end(), [](const RankProfile* a, const RankProfile* b) {
      return std::tuple(a->rank, b->has_data, age_order(*b), a->is_text) <
             std::tuple(b->rank, a->has_data, age_order(*a), b->is_text);
    });
    std::vector<RankProfile*> winners;
    int64_t newest_loser_ms = INT64_MIN;
    int64_t oldest_replacement_ms = INT64_MAX;
    std::set<std::optional<Rank>> contested;
    for (RankProfile* profile : candidates_) {
      if (winners.empty() || winners.back()->rank != profile->rank) {
        winners.push_back(profile);
        continue;
      }
      const RankProfile& newest = *winners.back();
      // One process reads all of a rank's cycles, and only the one that unpacked an archive has its members.
      if (profile->may_be_cycle && newest.may_be_cycle && profile->archive == newest.archive) {
        std::vector<std::string>& paths = use_of(newest).earlier_paths;
        paths.insert(paths.begin(), profile->path);
      } else {
        selection_.issues.push_back(superseded(profile->path, newest.path));
        selection_.issues.back().rank = profile->rank;
      }
      contested.insert(profile->rank);
      newest_loser_ms = std::max(newest_loser_ms, age_order(*profile));
      oldest_replacement_ms = std::min(oldest_replacement_ms, age_order(*winners.back()));
    }
    candidates_ = std::move(winners);

    // Where most ranks were captured twice, a rank with only the earlier capture must not pass for current.
    constexpr int64_t least_gap_ms = 60'000;
    const bool has_two_generations = 2 * contested.size() > candidates_.size() && newest_loser_ms >= 0 &&
                                     oldest_replacement_ms > newest_loser_ms + least_gap_ms;
    if (!has_two_generations) return;
    leave_out(IssueCode::mixed_runs, "capture time", [&](const RankProfile& profile) {
      const bool is_stale = profile.captured_at_ms &&
                            age_order(profile) - newest_loser_ms < oldest_replacement_ms - age_order(profile);
      if (is_stale) highest_rank_ = std::max(highest_rank_, profile.rank.value_or(0));
      return is_stale ? "left out: it is as old as the captures that newer ones replace on other ranks"
                      : OwnedText();
    });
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
    job.expected = plan_.expected_ranks.value_or(RankSet::first(job.world_size));
    job.world_size = std::max(job.world_size, job.expected.back() + 1);
    // Without a stated world size, any declaration may be a sample.
    job.is_sample =
        plan_.expected_ranks && (job.expected.size() < job.world_size || !job.launch_arguments_json);
  }

  void admit() {
    std::vector<Rank> found;
    for (RankProfile* profile : candidates_) {
      const Rank rank = profile->rank.value_or(0);
      if (plan_.selected_ranks && !plan_.selected_ranks->contains(rank)) continue;
      found.push_back(rank);
      use_of(*profile).rank = rank;
      use_of(*profile).keep_issues = true;
      selection_.captured_at_ms = std::max(selection_.captured_at_ms, age_order(*profile));
      selection_.has_text_input = selection_.has_text_input || profile->is_text;
      // Copies, since a few bytes kept of each profile would keep all their memory from the system.
      selection_.sites[rank] = {profile->path, profile->host, profile->devices};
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

  static void sort_newest_first(std::vector<RankProfile*>& captures) {
    std::sort(captures.begin(), captures.end(), [](auto* a, auto* b) {
      return std::pair(age_order(*b), a->path) < std::pair(age_order(*a), b->path);
    });
  }

  /// Each rank's newest, expected or not: jobs profile a few ranks, and dump them all.
  void admit_dumps() {
    sort_newest_first(dumps_);
    std::set<Rank> dumped;
    for (const RankProfile* dump : dumps_) {
      if (!dump->rank) {
        selection_.issues.push_back({IssueCode::unknown_rank, "dump", dump->path,
                                     "left out: its name has no number; see --rank-pattern"});
      } else if (dumped.insert(dump->rank.value_or(0)).second) {
        use_of(*dump) = {dump->rank, true, true};
        if (has_stated_size_ && dump->world_size && dump->world_size != selection_.job.world_size) {
          selection_.issues.push_back(
              {IssueCode::mixed_runs, "dump", dump->path,
               fmt::format("it is of a job of {}, and the profiles are of one of {}; both were read",
                           counted(dump->world_size.value_or(0), "rank"), selection_.job.world_size),
               Severity::warning, dump->rank});
        }
      }
    }
  }

  /// Each rank's newest, even if the rank left no profile: its memory may say why.
  void admit_probes() {
    sort_newest_first(probes_);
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
  std::vector<RankProfile*> dumps_;
  const Plan& plan_;
  std::vector<RankProfile*> candidates_;  // The captures still in the running.
  Rank highest_rank_ = 0;
  bool has_stated_size_ = false;
  CaptureSelection selection_;
};

}  // namespace

CaptureSelection select_captures(std::vector<RankProfile> profiles, const Plan& plan) {
  return CaptureSelector(std::move(profiles), plan).decide();
}

}  // namespace rankfold
