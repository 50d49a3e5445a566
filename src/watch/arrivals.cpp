#include "watch/arrivals.hpp"

#include "pipeline/discovery.hpp"
#include "pipeline/selection/run_choice.hpp"
#include "support/sorting.hpp"

namespace rankfold::watch {

Arrivals::Pending Arrivals::survey(const Source& source) const {
  int64_t written_ns = 0;
  for (const auto& [name, file] : source.contents.files) written_ns = std::max(written_ns, file.modified_ns);
  Pending pending{
      source.path, {}, std::chrono::system_clock::time_point(std::chrono::nanoseconds(written_ns))};
  Collector<Issue> reported_by_the_merge;
  for (const auto& capture : open_sources({source}, plan_.reading, workers_, reported_by_the_merge)) {
    if (capture->profile.is_refused || capture->profile.kind != CaptureKind::profile) continue;
    capture->survey();
    // One that is cut short is still being written.
    if (capture->profile.has_data) pending.profiles.push_back(capture->profile);
  }
  return pending;
}

size_t Arrivals::expected_count(const RankProfile& profile) const {
  return plan_.expected_ranks             ? plan_.expected_ranks->size()
         : !profile.sampled_ranks.empty() ? profile.sampled_ranks.size()
         : profile.world_size             ? *profile.world_size
         : profile.run_id                 ? 1
                                          : SIZE_MAX;
}

std::vector<Arrival> Arrivals::look(const std::set<std::string>& done) {
  Collector<Issue> troubles;
  std::set<std::string> seen;
  for (const Source& source :
       discover(plan_.options.inputs, plan_.reading, *single_process(), workers_, troubles)) {
    const std::string& fingerprint = *seen.insert(fingerprint_of({source})).first;
    if (!done.contains(fingerprint) && !pending_.contains(fingerprint))
      pending_[fingerprint] = survey(source);
  }
  std::erase_if(pending_,
                [&](const auto& entry) { return done.contains(entry.first) || !seen.contains(entry.first); });
  present = troubles.take().empty() ? std::optional(std::move(seen)) : std::nullopt;

  std::vector<RankProfile*> profiles;
  std::map<const RankProfile*, const std::string*> fingerprints;
  for (auto& [fingerprint, pending] : pending_) {
    for (RankProfile& profile : pending.profiles)
      fingerprints[profiles.emplace_back(&profile)] = &fingerprint;
  }
  Issues reported_by_the_merge;
  std::vector<selection::Cycle> cycles = selection::sort_into_cycles(
      selection::candidates_among(profiles, reported_by_the_merge), plan_.options.is_one_run);
  sort_by(cycles, [](auto& own) { return own.start_ns; });
  std::vector<Arrival> arrivals;
  for (const selection::Cycle& cycle : cycles) {
    Arrival arrival;
    bool is_given_up = true;
    for (const auto& [place, profile] : cycle.by_place) {
      const Pending& pending = pending_.at(*fingerprints.at(profile));
      if (arrival.fingerprints.insert(*fingerprints.at(profile)).second)
        arrival.paths.push_back(pending.path);
      is_given_up = is_given_up && std::chrono::system_clock::now() - pending.written > patience_;
    }
    if (cycle.by_place.size() >= expected_count(*cycle.first) || is_given_up)
      arrivals.push_back(std::move(arrival));
  }
  return arrivals;
}

}  // namespace rankfold::watch
