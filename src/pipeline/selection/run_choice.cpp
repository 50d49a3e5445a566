#include "pipeline/selection/run_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "pipeline/selection/kinship.hpp"
#include "support/sorting.hpp"

namespace rankfold::selection {
namespace {

using Cycles = std::vector<const Cycle*>;

int64_t date_ms(const Cycle& cycle) {
  int64_t newest_ms = INT64_MIN;
  for (const auto& [place, profile] : cycle.by_place)
    newest_ms = std::max(newest_ms, profile->captured_at_ms.value_or(INT64_MIN));
  return newest_ms;
}

/// The newest. Of several that watched one job, the one that holds most.
const Cycle& best_of(const std::vector<Cycle>& cycles) {
  int richest = 0;
  for (const Cycle& cycle : cycles) richest = std::max(richest, cycle.first->richness);
  // Such as a launcher, a tokeniser or a monitor.
  const auto is_helper = [&](const Cycle& cycle) {
    return cycle.by_place.size() == 1 &&
           (cycle.first->world_size == 1 || !cycle.first->rank || cycle.first->richness < richest);
  };
  const bool has_job = !std::all_of(cycles.begin(), cycles.end(), is_helper);
  Cycles rivals;
  for (const Cycle& cycle : cycles) {
    if (!has_job || !is_helper(cycle)) rivals.push_back(&cycle);
  }
  const Cycle& newest = **std::max_element(rivals.begin(), rivals.end(),
                                           [](auto* a, auto* b) { return a->start_ns < b->start_ns; });
  std::erase_if(rivals, [&](const Cycle* rival) {
    // Profilers date their captures in different ways, some in local time and some not at all.
    const bool is_like = rival->traits.front() == newest.traits.front();
    constexpr int64_t day_ms = 86'400'000;
    return is_like ? rival->end_ns < newest.start_ns
                   : date_ms(*rival) != INT64_MIN && date_ms(*rival) + day_ms / 2 < date_ms(newest);
  });
  size_t largest = 0;
  for (const Cycle* rival : rivals) largest = std::max(largest, rival->by_place.size());
  const auto merit_of = [&](const Cycle* cycle) {
    return std::tuple(2 * cycle->by_place.size() > largest, cycle->first->richness,
                      cycle->first->world_size.has_value(), date_ms(*cycle), cycle->by_place.size());
  };
  return **std::max_element(rivals.begin(), rivals.end(),
                            [&](auto* a, auto* b) { return merit_of(a) < merit_of(b); });
}

/// The cycles of the run that `best` is of, oldest first.
Cycles run_of(const Cycle& best, const std::vector<Cycle>& cycles) {
  Cycles run{&best};
  for (const bool is_backwards : {true, false}) {
    std::map<int32_t, RankProfile*> edge = best.by_place;
    const auto extend = [&](const Cycle& cycle) {
      std::array<size_t, 2> counts{};  // Of the places that break the run, and that go on with it.
      for (const auto& [place, profile] : cycle.by_place) {
        if (const auto known = edge.find(place); known != edge.end())
          ++counts.at(
              (is_backwards ? continues(*known->second, *profile) : continues(*profile, *known->second)) ? 1
                                                                                                         : 0);
      }
      if (counts[0] > 0 || counts[1] == 0 || first_difference(cycle.traits, best.traits)) return;
      for (const auto& [place, profile] : cycle.by_place) edge[place] = profile;
      run.insert(is_backwards ? run.begin() : run.end(), &cycle);
    };
    is_backwards ? void(std::for_each(cycles.begin(), cycles.end(), extend))
                 : void(std::for_each(cycles.rbegin(), cycles.rend(), extend));
  }
  return run;
}

class RunChooser {
 public:
  RunChooser(const std::vector<Candidate>& sound, bool is_one_run)
      : cycles_(sort_into_cycles(sound, is_one_run)) {
    if (cycles_.empty()) return;
    const Cycles run = run_of(best_of(cycles_), cycles_);
    whole_ = *std::max_element(run.rbegin(), run.rend(),
                               [](auto* a, auto* b) { return a->by_place.size() < b->by_place.size(); });
    start_ns_ = run.front()->start_ns;
    for (const auto& [place, profile] : whole_->by_place)
      ranks_[place] = profile->rank ? place : static_cast<Rank>(ranks_.size());
    for (const Cycle* cycle : run) add(*cycle);
    const std::set<const Cycle*> own(run.begin(), run.end());
    for (const Cycle& cycle : cycles_) {
      for (const auto& [place, profile] : cycle.by_place) {
        if (!own.contains(&cycle)) leave_out({profile, place}, cycle.traits);
      }
    }
  }

  /// It stands for its rank if nothing else does, so that the rank's warning says what is wrong with it.
  void add_damaged(const Candidate& candidate) {
    RankProfile& profile = *candidate.profile;
    const Traits traits = traits_of(profile);
    const bool is_older = profile.recording.clock == Recording::Clock::calendar &&
                          profile.kind != CaptureKind::dump &&
                          profile.recording.start_ns < start_ns_ - most_clock_error_ns;
    if (whole_ != nullptr && (is_older || first_difference(traits, whole_->traits)))
      return leave_out(candidate, traits);
    const Rank rank = profile.rank.value_or(
        ranks_.contains(candidate.place) ? ranks_[candidate.place] : static_cast<Rank>(ranks_.size()));
    if (ranks_.try_emplace(candidate.place, rank).second) {
      chosen_.captures[rank] = {&profile};
    } else {
      leave_out(candidate, {});
      chosen_.damaged.push_back(&profile);
    }
  }

  ChosenRun finish() && {
    for (auto& [rank, captures] : chosen_.captures) {
      for (RankProfile* profile : captures) profile->rank = rank;
    }
    return std::move(chosen_);
  }

 private:
  /// A cycle that only some ranks have would pass for steps in which those waited for nobody.
  void add(const Cycle& cycle) {
    const bool is_whole = std::all_of(ranks_.begin(), ranks_.end(),
                                      [&](auto& entry) { return cycle.by_place.contains(entry.first); });
    for (const auto& [place, profile] : cycle.by_place) {
      if (is_whole) {
        chosen_.captures[ranks_.at(place)].push_back(profile);
        continue;
      }
      const StepSpan steps = profile->recording.steps.value_or(StepSpan());
      chosen_.issues.push_back(
          {IssueCode::missing_step, "whole cycle", profile->path,
           fmt::format("steps {} to {} are set aside: only {} of the {} ranks have written them", steps.first,
                       steps.last, cycle.by_place.size(), ranks_.size()),
           Severity::warning, profile->rank});
    }
  }

  void leave_out(const Candidate& candidate, const Traits& traits) {
    const RankProfile& profile = *candidate.profile;
    const auto report = [&](IssueCode code, std::string_view subject, std::string detail,
                            std::optional<Rank> rank) {
      const Severity severity = code == IssueCode::duplicate_rank ? Severity::notice : Severity::warning;
      chosen_.issues.push_back({code, std::string(subject), profile.path, std::move(detail), severity, rank});
    };
    if (const auto trait = whole_ != nullptr ? first_difference(traits, whole_->traits) : std::nullopt) {
      const std::string_view name = trait_names.at(*trait);
      report(IssueCode::mixed_runs, name,
             fmt::format("left out: its {} is {}, and the job's is {}", name, traits.at(*trait).value_or(""),
                         whole_->traits.at(*trait).value_or("")),
             profile.rank);
    } else if (const auto rank = ranks_.find(candidate.place); rank != ranks_.end()) {
      report(IssueCode::duplicate_rank, "capture",
             "left out in favour of " + chosen_.captures.at(rank->second).back()->path, rank->second);
    } else {
      report(IssueCode::mixed_runs, "capture time",
             fmt::format("left out: it was not recorded together with {}{}", whole_->first->path,
                         gap_words(profile)),
             profile.rank);
      if (profile.rank) chosen_.outdated_ranks.push_back(*profile.rank);
    }
  }

  [[nodiscard]] std::string gap_words(const RankProfile& profile) const {
    const Recording& job = whole_->first->recording;
    if (job.clock != Recording::Clock::calendar || profile.recording.clock != job.clock) return "";
    const int64_t gap_ns = job.start_ns - profile.recording.start_ns;
    return fmt::format(", but {} {}; if only a clock is wrong, give --one-run",
                       readable_time(std::abs(static_cast<double>(gap_ns)) / 1e3),
                       gap_ns > 0 ? "earlier" : "later");
  }

  std::vector<Cycle> cycles_;
  const Cycle* whole_ = nullptr;  // The run's newest cycle among those with most ranks.
  int64_t start_ns_ = 0;
  std::map<int32_t, Rank> ranks_;  // By place.
  ChosenRun chosen_;
};

}  // namespace

std::vector<Candidate> candidates_among(const std::vector<RankProfile*>& captures, Issues& issues) {
  using Place = std::pair<std::string, std::vector<int32_t>>;
  const auto place_of = [](const RankProfile& profile) {
    return profile.numbered_by_device ? Place(profile.host.value_or(Host()).uid, profile.devices) : Place();
  };
  struct Output {
    bool has_ranks = false;
    bool has_devices = false;
    std::set<std::pair<std::string, uint32_t>> processes;  // Of the rest, by host and id; or by path.
    std::vector<const Recording*> recordings;
    /// Containers give many processes one id, but one process is not recorded twice at once.
    [[nodiscard]] bool is_of_one_process() const {
      return processes.size() == 1 &&
             std::adjacent_find(recordings.begin(), recordings.end(), [](auto* earlier, auto* later) {
               return later->start_ns < std::midpoint(earlier->start_ns, earlier->end_ns);
             }) == recordings.end();
    }
  };
  std::map<std::string_view, Output> outputs;  // By profiler.
  std::map<Place, int32_t> places;
  for (const RankProfile* profile : captures) {
    Output& output = outputs[profile->profiler];
    output.has_ranks = output.has_ranks || profile->rank;
    output.has_devices = output.has_devices || profile->numbered_by_device;
    if (profile->rank) continue;
    places[place_of(*profile)] = 0;
    const uint32_t process = profile->recording.process;
    output.processes.emplace(process != 0 ? profile->host.value_or(Host()).uid : profile->path, process);
    output.recordings.push_back(&profile->recording);
  }
  for (auto& [profiler, output] : outputs)
    sort_by(output.recordings, [](auto* own) { return own->start_ns; });
  int32_t next_place = 0;
  for (auto& [place, number] : places) number = next_place++;
  std::vector<Candidate> candidates;
  for (RankProfile* profile : captures) {
    const Output& output = outputs[profile->profiler];
    const bool is_alone =
        !output.has_devices && output.is_of_one_process() && (outputs.size() == 1 || profile->has_data);
    if (profile->rank) {
      candidates.push_back({profile, *profile->rank});
    } else if (!output.has_ranks && (profile->numbered_by_device || is_alone)) {
      candidates.push_back({profile, places[place_of(*profile)]});
    } else {
      issues.push_back({IssueCode::unknown_rank, "rank", profile->path,
                        "left out: no file name or info file gives its rank; see --rank-pattern"});
    }
  }
  return candidates;
}

ChosenRun choose_run(std::vector<Candidate> candidates, bool is_one_run) {
  sort_items(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(b.profile->captured_at_ms, a.profile->path, a.place) <
           std::tie(a.profile->captured_at_ms, b.profile->path, b.place);
  });
  const auto damaged = std::stable_partition(candidates.begin(), candidates.end(),
                                             [](auto& each) { return each.profile->has_data; });
  RunChooser chooser({candidates.begin(), damaged}, is_one_run);
  std::for_each(damaged, candidates.end(), [&](const Candidate& each) { chooser.add_damaged(each); });
  return std::move(chooser).finish();
}

}  // namespace rankfold::selection
