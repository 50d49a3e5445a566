#include "pipeline/selection/replica_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/limits.hpp"
#include "pipeline/selection/kinship.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"

namespace rankfold::selection {
namespace {

/// The captures that one process of a server wrote.
struct Server {
  std::vector<RankProfile*> captures;  // Oldest first.

  [[nodiscard]] const RankProfile& first() const { return *captures.front(); }
  [[nodiscard]] bool overlaps(const Server& other) const {
    return first().recording.start_ns < other.captures.back()->recording.end_ns &&
           other.first().recording.start_ns < captures.back()->recording.end_ns;
  }
};

std::string folder_of(const RankProfile& profile) {
  return profile.path.substr(0, profile.path.rfind('/') + 1);
}

CapturesByReplica by_stated_index(const std::vector<RankProfile*>& captures) {
  CapturesByReplica replicas;
  std::map<Rank, std::optional<int32_t>> indexes;
  bool repeats = false;
  for (RankProfile* profile : captures) {
    const auto index = profile->data_parallel_index;
    replicas[index.value_or(0)].push_back(profile);
    if (profile->rank && index)
      repeats = indexes.try_emplace(*profile->rank, index).first->second != index || repeats;
  }
  return repeats && replicas.rbegin()->first < most_replicas ? replicas : CapturesByReplica();
}

/// Those that were at work with the newest, by rank, host and process.
std::vector<Server> newest_servers(std::vector<RankProfile*> captures) {
  std::erase_if(captures, [](auto* own) { return !own->rank || own->recording.first_requests.empty(); });
  sort_by(captures, [](auto* own) { return own->recording.start_ns; });
  // Containers give many processes one id, and a copy of a file has its times.
  std::map<std::tuple<Rank, std::string, uint32_t, std::string>, Server> by_process;
  std::set<std::tuple<Rank, int64_t, int64_t, uint32_t>> originals;
  for (RankProfile* profile : captures) {
    const Recording& own = profile->recording;
    const Rank rank = profile->rank.value_or(0);
    if (own.end_ns < captures.back()->recording.start_ns - most_clock_error_ns ||
        !originals.emplace(rank, own.start_ns, own.end_ns, own.process).second)
      continue;
    by_process[{rank, profile->host.value_or(Host()).uid, own.process, folder_of(*profile)}]
        .captures.push_back(profile);
  }
  std::vector<Server> servers;
  servers.reserve(by_process.size());
  for (auto& [process, server] : by_process) servers.push_back(std::move(server));
  return servers;
}

/// Two processes that serve as one rank at one time are of two replicas. Each replica is in a folder of its
/// own, or else its ranks have the same batches.
CapturesByReplica by_simultaneous_work(const std::vector<RankProfile*>& captures) {
  const std::vector<Server> servers = newest_servers(captures);
  const auto are_rivals = [](const Server& a, const Server& b) {
    return a.first().rank == b.first().rank && a.overlaps(b);
  };
  if (std::adjacent_find(servers.begin(), servers.end(), are_rivals) == servers.end()) return {};
  std::set<std::pair<std::optional<Rank>, std::string>> places;
  for (const Server& server : servers) places.emplace(server.first().rank, folder_of(server.first()));
  std::set<std::string> folders;
  for (const auto& [rank, folder] : places) folders.insert(folder);
  const bool has_folders = places.size() == servers.size() && folders.size() < servers.size();
  using Sign = std::pair<std::string, std::vector<float>>;
  std::map<std::pair<Sign, std::optional<Rank>>, int32_t> counts;
  std::map<std::pair<Sign, int32_t>, std::vector<RankProfile*>> by_sign;
  for (const Server& server : servers) {
    const RankProfile& first = server.first();
    const Sign sign = has_folders ? Sign(folder_of(first), {}) : Sign("", first.recording.first_requests);
    append(by_sign[{sign, counts[{sign, first.rank}]++}], server.captures);
  }
  if (std::ssize(by_sign) > most_replicas) return {};
  CapturesByReplica replicas;
  std::set<RankProfile*> others(captures.begin(), captures.end());
  for (auto& [sign, own] : by_sign) {
    for (RankProfile* profile : own) others.erase(profile);
    replicas.emplace(replicas.size(), std::move(own));
  }
  replicas[0].insert(replicas[0].end(), others.begin(), others.end());
  return replicas;
}

int32_t size_of(const ChosenRun& run) {
  int32_t size = 0;
  for (const auto& [rank, captures] : run.captures)
    size = std::max({size, rank + 1, captures.back()->world_size.value_or(0)});
  return size;
}

int64_t end_ns_of(const ChosenRun& run) {
  int64_t end_ns = 0;
  for (const auto& [rank, captures] : run.captures)
    end_ns = std::max(end_ns, captures.back()->recording.end_ns);
  return end_ns;
}

void move_to_place(RankProfile& profile, const ReplicaPlace& place, int32_t world_size) {
  profile.rank = profile.rank.value_or(0) + place.added_rank;
  profile.world_size = world_size;
  profile.layout.reset();
  for (auto& [name, group] : std::exchange(profile.groups, {})) {
    std::vector<Rank> members = group.members.to_vector();
    for (Rank& member : members) member += place.added_rank;
    group.members = RankSet(std::move(members));
    profile.groups[place.group_for(name)] = std::move(group);
  }
}

bool keep_pace(const Opening& one, const Opening& other) {
  const size_t count =
      std::min({one.ends_ns.size(), other.ends_ns.size(), one.requests.size(), other.requests.size()});
  if (std::equal(one.requests.begin(), one.requests.begin() + static_cast<ptrdiff_t>(count),
                 other.requests.begin()))
    return true;
  // Ranks that share their experts have batches of their own, but end each step together.
  double apart_ns = 0;
  for (size_t step = 1; step < count; ++step)
    apart_ns += static_cast<double>(std::abs((one.ends_ns[step] - one.ends_ns[step - 1]) -
                                             (other.ends_ns[step] - other.ends_ns[step - 1])));
  constexpr double most_share = 0.01;
  return apart_ns <= most_share * static_cast<double>(one.ends_ns[count - 1] - one.ends_ns[0]);
}

}  // namespace

CapturesByReplica sort_into_replicas(const std::vector<RankProfile*>& captures) {
  CapturesByReplica replicas = by_stated_index(captures);
  if (replicas.empty()) replicas = by_simultaneous_work(captures);
  if (replicas.empty()) replicas[0] = captures;
  return replicas;
}

ChosenRun join_replicas(std::map<int32_t, ChosenRun> runs, bool is_one_run, Replicas& replicas) {
  int32_t largest = 1;
  int64_t newest_ns = 0;
  for (const auto& [number, run] : runs) {
    largest = std::max(largest, size_of(run));
    newest_ns = std::max(newest_ns, end_ns_of(run));
  }
  int64_t world_size = 0;
  for (int32_t number = 0; number <= runs.rbegin()->first; ++number) {
    replicas.first_ranks.push_back(static_cast<Rank>(world_size));
    world_size += size_of(runs[number]) > 0 ? size_of(runs[number]) : largest;
    if (world_size > limits::world_size)
      throw_over_limit(fmt::format("a world size of {}", world_size), std::to_string(limits::world_size));
  }
  replicas.repeat_ranks = true;
  ChosenRun job;
  for (auto& [number, run] : runs) {
    const ReplicaPlace place = replicas.place_of(replicas.first_ranks[number]);
    for (Issue& issue : run.issues) {
      if (issue.rank) issue.rank = *issue.rank + place.added_rank;
    }
    append(job.issues, std::move(run.issues));
    append(job.damaged, std::move(run.damaged));
    const int64_t end_ns = end_ns_of(run);
    for (auto& [rank, captures] : run.captures) {
      if (!is_one_run && end_ns != 0 && end_ns < newest_ns - most_clock_error_ns) {
        job.issues.push_back(
            {IssueCode::mixed_runs, "capture time", captures.back()->path,
             "left out: it was recorded long before the newest replica; give --one-run to take it",
             Severity::warning, rank + place.added_rank});
        continue;
      }
      for (RankProfile* profile : captures) move_to_place(*profile, place, static_cast<int32_t>(world_size));
      job.captures[rank + place.added_rank] = std::move(captures);
    }
  }
  return job;
}

Replicas replicas_by_pace(const std::map<Rank, Opening>& openings) {
  Replicas replicas{{0}};
  const Opening* previous = nullptr;
  for (const auto& [rank, opening] : openings) {
    if (previous != nullptr && !keep_pace(*previous, opening)) replicas.first_ranks.push_back(rank);
    previous = &opening;
  }
  return replicas.count() > 1 && replicas.count() <= most_replicas ? replicas : Replicas();
}

}  // namespace rankfold::selection
