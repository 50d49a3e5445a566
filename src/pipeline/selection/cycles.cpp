#include "pipeline/selection/cycles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "pipeline/selection/kinship.hpp"
#include "support/sorting.hpp"

namespace rankfold::selection {
namespace {

using Clock = Recording::Clock;

/// Copying a large job's files takes long, so their times say less than dates.
constexpr int64_t most_file_gap_ns = 3600 * second_ns;
/// A rank that hangs makes no calls, but no timeout is this long.
constexpr int64_t most_dump_gap_ns = 7200 * second_ns;
/// Of a capture that gives only its start. No job is started again sooner.
constexpr int64_t least_length_ns = 10 * second_ns;
/// In the units of distance_between(): less than any gap that matters.
constexpr double least_distance = 1.0 / 512;

int64_t file_time_ns(const RankProfile& profile) {
  return std::clamp<int64_t>(profile.captured_at_ms.value_or(0), 0, INT64_MAX / 2'000'000) * 1'000'000;
}

bool has_gap(std::vector<int64_t> times_ns, int64_t gap_ns) {
  sort_items(times_ns);
  return std::adjacent_find(times_ns.begin(), times_ns.end(),
                            [&](int64_t a, int64_t b) { return b - a > gap_ns; }) != times_ns.end();
}

int64_t gap_between(const auto& one, const auto& other) {
  return std::max<int64_t>({0, one.start_ns - other.end_ns, other.start_ns - one.end_ns});
}

/// A cycle in the making, with the captures that speak for it.
struct Draft : Cycle {
  std::map<std::string_view, const RankProfile*> by_host;
  std::map<uint32_t, const RankProfile*> by_group;
  Traits stated = traits;  // With those that are too weak to part captures by themselves.

  explicit Draft(const Candidate& candidate, Traits own)
      : Cycle{{{candidate.place, candidate.profile}}, std::move(own), candidate.profile} {
    const Recording& recording = first->recording;
    start_ns = is_dated() ? recording.start_ns : file_time_ns(*first);
    end_ns = !is_dated() ? start_ns : recording.is_surveyed ? recording.end_ns : start_ns + least_length_ns;
    if (const auto& host = first->host) by_host[host->uid] = first;
    for (const auto& [group, record] : recording.groups) by_group[group] = first;
  }

  [[nodiscard]] bool is_dated() const { return first->recording.clock == Clock::calendar; }

  [[nodiscard]] bool has_room_for(const Draft& other) const {
    return !first_difference(traits, other.traits) &&
           std::none_of(other.by_place.begin(), other.by_place.end(),
                        [&](auto& entry) { return by_place.contains(entry.first); });
  }

  void take(Draft& other) {
    by_place.merge(other.by_place);
    by_host.merge(other.by_host);
    by_group.merge(other.by_group);
    for (size_t trait = 0; trait < traits.size(); ++trait) {
      if (!traits.at(trait)) traits.at(trait) = other.traits.at(trait);
    }
    if (is_dated() != other.is_dated()) return;
    start_ns = std::min(start_ns, other.start_ns);
    end_ns = std::max(end_ns, other.end_ns);
  }
};

/// Calls `visit(key, one's capture, other's capture)` for the keys that both have.
void for_each_shared(const auto& one, const auto& other, const auto& visit) {
  for (const auto& [key, theirs] : other) {
    if (const auto own = one.find(key); own != one.end()) visit(key, *own->second, *theirs);
  }
}

Fit fit_between(const Draft& one, const Draft& other) {
  const auto& steps = one.first->recording.steps;
  const auto& other_steps = other.first->recording.steps;
  bool is_contradicted =
      (steps && other_steps && (steps->last < other_steps->first || other_steps->last < steps->first)) ||
      differ_in_pace(one.first->recording, other.first->recording);
  Fit best = Fit::unknown;
  for_each_shared(
      one.by_group, other.by_group, [&](uint32_t group, const RankProfile& a, const RankProfile& b) {
        const Fit fit = fit_of(a.recording.groups.at(group), b.recording.groups.at(group));
        best = std::max(best, fit);
        // Calls without a group may be of different ones.
        is_contradicted = is_contradicted || (fit == Fit::contradicts && group != Recording::unnamed_group);
      });
  return is_contradicted ? Fit::contradicts : best;
}

double distance_between_dumps(const Draft& one, const Draft& other) {
  bool is_one_left_over = false;
  for_each_shared(one.by_group, other.by_group,
                  [&](uint32_t group, const RankProfile& a, const RankProfile& b) {
                    is_one_left_over = is_one_left_over || is_left_over(a.recording, b.recording, group) ||
                                       is_left_over(b.recording, a.recording, group);
                  });
  const auto gap_ns = static_cast<double>(gap_between(one, other));
  return is_one_left_over || gap_ns > most_dump_gap_ns ? HUGE_VAL
                                                       : std::min(1.0, gap_ns / most_clock_error_ns);
}

/// 0 if they were recorded at one time, 1 if only just one run can have made both, and more if none can.
double distance_between(const Draft& one, const Draft& other, Fit fit) {
  const Recording& own = one.first->recording;
  const Recording& theirs = other.first->recording;
  if (own.clock != theirs.clock || own.clock == Clock::none) return least_distance;
  if (one.first->kind == CaptureKind::dump) return distance_between_dumps(one, other);
  const auto gap_ns = static_cast<double>(gap_between(one, other));
  const double by_date = gap_ns / most_clock_error_ns;
  if (one.is_dated() && gap_ns > 0 && first_difference(one.stated, other.stated)) return HUGE_VAL;
  if (!own.is_surveyed || !theirs.is_surveyed) return one.is_dated() ? by_date : least_distance;
  std::optional<int64_t> gap_on_host_ns;
  for_each_shared(one.by_host, other.by_host, [&](auto /*host*/, const RankProfile& a, const RankProfile& b) {
    if (share_a_clock(a, b)) gap_on_host_ns = gap_between(a.recording, b.recording);
  });
  // Calls can be miscounted, so ranks that were at work together are parted only if others fit better.
  const bool is_simultaneous = gap_on_host_ns == 0 || (one.is_dated() && gap_between(own, theirs) == 0);
  if (fit == Fit::contradicts) return is_simultaneous ? 1 : HUGE_VAL;
  if (gap_on_host_ns > moment_ns && fit != Fit::close) return HUGE_VAL;
  if (one.is_dated()) return by_date;
  if (gap_on_host_ns) return static_cast<double>(gap_on_host_ns.value_or(0)) / most_clock_error_ns;
  return fit == Fit::close ? least_distance : 2 * least_distance + gap_ns / most_file_gap_ns;
}

/// The last resort between equally good cycles. A name that holds a date says nothing new.
size_t likeness_of_paths(const RankProfile& one, const RankProfile& other) {
  const std::string& a = one.path;
  const std::string& b = other.path;
  const auto start = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first;
  if (!one.recording.is_surveyed) return std::count(a.begin(), start, '/');
  return (start - a.begin()) + (std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
}

/// Joins each draft to the best of those before it that are within `reach`.
std::vector<Draft> joined(std::vector<Draft> drafts, double reach, bool is_one_run) {
  constexpr size_t most_rivals = 256;  // The drafts are in order of time, so those further back are too far.
  std::vector<Draft> kept;
  for (Draft& draft : drafts) {
    Draft* best = nullptr;
    std::pair<Fit, size_t> best_merit;
    for (Draft& rival : std::span(kept).last(std::min(most_rivals, kept.size()))) {
      if (!rival.has_room_for(draft)) continue;
      const Fit fit = fit_between(rival, draft);
      const double distance = distance_between(rival, draft, fit);
      if ((is_one_run ? std::min(1.0, distance) : distance) > reach) continue;
      const std::pair merit(fit, likeness_of_paths(*rival.first, *draft.first));
      if (best == nullptr || merit > best_merit) std::tie(best, best_merit) = std::pair(&rival, merit);
    }
    best != nullptr ? best->take(draft) : kept.push_back(std::move(draft));
  }
  return kept;
}

/// A layout or an id that differs on every rank does not tell runs apart.
void forget_idle_traits(std::vector<Draft>& drafts) {
  constexpr size_t first_optional = 3;
  for (size_t trait = first_optional; trait < trait_names.size(); ++trait) {
    std::map<std::string, int32_t> places;
    const bool is_shared = std::any_of(drafts.begin(), drafts.end(), [&](const Draft& draft) {
      const OwnedText& value = draft.traits.at(trait);
      const int32_t place = draft.by_place.begin()->first;
      return value && places.try_emplace(*value, place).first->second != place;
    });
    for (Draft& draft : drafts) {
      if (!is_shared) draft.traits.at(trait).reset();
    }
  }
}

/// The captures of one file are of one cycle.
std::vector<Draft> joined_by_file(std::vector<Draft> drafts) {
  std::vector<Draft> kept;
  std::map<std::string_view, size_t> by_path;
  for (Draft& draft : drafts) {
    const auto [entry, is_new] = by_path.try_emplace(draft.first->path, kept.size());
    !is_new&& kept[entry->second].has_room_for(draft) ? kept[entry->second].take(draft)
                                                      : kept.push_back(std::move(draft));
  }
  return kept;
}

}  // namespace

Traits traits_of(const RankProfile& profile) {
  Traits traits;
  auto& [profiler, world_size, run_id, layout, world_group] = traits;
  run_id = profile.run_id;
  if (!profile.profiler.empty()) profiler = profile.profiler;
  if (profile.world_size) world_size = std::to_string(*profile.world_size);
  if (const auto& sizes = profile.layout)
    layout = fmt::format("TP {} x CP {} x DP {} x PP {}", sizes->tensor, sizes->context, sizes->data,
                         sizes->pipeline);
  // Most versions of Ascend's frameworks make its id afresh for each launch.
  for (const auto& [name, group] : profile.groups) {
    if (group.role == "default_group" && !world_group) world_group = group.id;
  }
  return traits;
}

std::optional<size_t> first_difference(const Traits& one, const Traits& other) {
  for (size_t trait = 0; trait < one.size(); ++trait) {
    if (one.at(trait) && other.at(trait) && one.at(trait) != other.at(trait)) return trait;
  }
  return std::nullopt;
}

bool are_in_doubt(const std::vector<Candidate>& candidates) {
  std::set<int32_t> places;
  std::map<std::string, std::vector<int64_t>> starts_ns;  // By clock.
  for (const auto& [profile, place] : candidates) {
    if (!places.insert(place).second) return true;
    const Recording& recording = profile->recording;
    if (recording.clock == Clock::none) continue;
    const bool is_own_clock = recording.clock == Clock::uptime;
    starts_ns[is_own_clock ? " " + profile->host.value_or(Host()).uid : ""].push_back(recording.start_ns);
  }
  // Only their meetings relate the times of several clocks.
  return starts_ns.size() > 1 || std::any_of(starts_ns.begin(), starts_ns.end(),
                                             [](auto& clock) { return has_gap(clock.second, moment_ns); });
}

std::vector<Cycle> sort_into_cycles(const std::vector<Candidate>& candidates, bool is_one_run) {
  std::vector<Draft> drafts;
  drafts.reserve(candidates.size());
  for (const Candidate& candidate : candidates) drafts.emplace_back(candidate, traits_of(*candidate.profile));
  sort_items(drafts, [](const Draft& a, const Draft& b) {
    return std::tie(b.start_ns, b.first->captured_at_ms, a.first->is_text, a.first->path,
                    a.by_place.begin()->first) < std::tie(a.start_ns, a.first->captured_at_ms,
                                                          b.first->is_text, b.first->path,
                                                          b.by_place.begin()->first);
  });
  forget_idle_traits(drafts);
  drafts = joined_by_file(std::move(drafts));
  // The nearest first, so that a capture joins a far cycle only if no near one has room.
  drafts = joined(std::move(drafts), 0, is_one_run);
  for (int parts = static_cast<int>(1 / least_distance); parts >= 1; parts /= 2)
    drafts = joined(std::move(drafts), 1.0 / parts, is_one_run);
  std::vector<Cycle> cycles;
  cycles.reserve(drafts.size());
  for (Cycle& draft : drafts) cycles.push_back(std::move(draft));
  return cycles;
}

}  // namespace rankfold::selection
