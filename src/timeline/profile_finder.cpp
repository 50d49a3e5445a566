#include "timeline/profile_finder.hpp"

#include <filesystem>

#include "pipeline/discovery.hpp"

namespace rankfold::timeline {
namespace {

Plan plan_of(const StoredResult& result) {
  const auto stated = [&](const std::string& key) { return result.info("provenance." + key).value_or(""); };
  Plan plan({.inputs = {result.path()},
             .modes = {"budget"},
             .format = stated("format"),
             .rank_pattern = stated("rank_pattern"),
             .step_pattern = stated("step_pattern"),
             .communication_pattern = stated("communication_pattern"),
             .infers_steps = result.info("inferred_rounds").has_value()});
  plan.reading.wants_timelines = true;
  return plan;
}

}  // namespace

ProfileFinder::ProfileFinder(const StoredResult& result, const Workers& workers)
    : workers_(workers), plan_(plan_of(result)) {
  result.query(
      "SELECT rankId, profilePath FROM RankDeviceMap WHERE profilePath NOT NULL",
      [&](const SqlRow& row) { paths_[static_cast<Rank>(row.integer(0))] = row.text(1).value_or(""); });
}

void ProfileFinder::open(const std::string& path) {
  if (!opened_paths_.insert(path).second) return;
  Collector<Issue> reported_by_the_merge;
  for (const auto& capture :
       open_sources(discover({path}, plan_.reading, *single_process(), workers_, reported_by_the_merge),
                    plan_.reading, workers_, reported_by_the_merge)) {
    const RankProfile& profile = capture->profile;
    const auto [first, end] = by_path_.equal_range(profile.path);
    if (std::any_of(first, end, [&](const auto& entry) {
          return entry.second->profile.rank == profile.rank && profile.rank;
        }))
      continue;
    by_path_.emplace(profile.path, capture);
    if (profile.may_be_cycle) cycles_.emplace(profile.rank, capture);
  }
}

Captures ProfileFinder::captures_of(Rank rank) {
  namespace fs = std::filesystem;
  if (!paths_.contains(rank)) throw InputError("the result does not say where its profile is");
  const std::string& path = paths_.at(rank);
  // What lies in an archive has that one's path before its own.
  fs::path holder = path;
  std::error_code absent;
  while (!fs::exists(holder, absent) && holder.has_relative_path()) holder = holder.parent_path();
  if (holder == path || fs::is_regular_file(holder, absent)) open(holder);
  // Some formats are told by the folder around a capture.
  if (holder == path && !by_path_.contains(path)) open(holder.parent_path());
  const auto [first, end] = by_path_.equal_range(path);
  auto own = std::find_if(first, end, [&](const auto& entry) { return entry.second->profile.rank == rank; });
  if (own == end) own = first;
  if (own == end) throw InputError("its profile is no longer at " + path);
  const std::shared_ptr<Capture> newest = own->second;
  if (!newest->profile.may_be_cycle || !newest->profile.rank) return {newest};

  if (holder == path) open(holder.parent_path());
  const auto age_of = [](const auto& capture) {
    return std::tie(capture->profile.captured_at_ms, capture->profile.path);
  };
  Captures cycles;
  for (auto [other, last] = cycles_.equal_range(newest->profile.rank); other != last; ++other) {
    if (age_of(other->second) < age_of(newest)) cycles.push_back(other->second);
  }
  std::sort(cycles.begin(), cycles.end(),
            [&](const auto& a, const auto& b) { return age_of(a) < age_of(b); });
  cycles.push_back(newest);
  return cycles;
}

}  // namespace rankfold::timeline
