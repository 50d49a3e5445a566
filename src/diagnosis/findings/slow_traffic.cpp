#include "diagnosis/findings/slow_traffic.hpp"

#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold::diagnosis {
namespace {

using Like = std::pair<std::string, uint64_t>;  // A transport and a likeness.
using Paces = std::map<Like, std::vector<double>>;

/// What is normal in this job.
struct TrafficNorms {
  std::map<Like, double> usual_ms_per_mb;
  std::map<std::string, double> most_excess;  // By transport.

  static auto fields(auto& self) { return std::tie(self.usual_ms_per_mb, self.most_excess); }
};

TrafficNorms norms_of(const Paces& paces, size_t least_likes) {
  TrafficNorms norms;
  std::map<std::string, std::vector<double>> shortfalls;
  for (const auto& [like, all] : paces) {
    if (all.size() < least_likes) continue;
    const double usual = norms.usual_ms_per_mb[like] = lower_median(all);
    for (const double pace : all) {
      if (pace < usual) shortfalls[like.first].push_back(pace / usual - 1);
    }
  }
  for (auto& [transport, values] : shortfalls)
    norms.most_excess[transport] = least_deviations * robust_deviation(std::move(values));
  return norms;
}

/// The order fixes that of every sum.
void sort_traffic(std::vector<Traffic>& traffic) {
  const auto order_of = [](const Traffic& entry) {
    return std::tie(entry.measure, entry.rank, entry.peer, entry.group_hash, entry.likeness, entry.size_mb,
                    entry.time_ms, entry.transport);
  };
  sort_items(traffic, [&](const Traffic& a, const Traffic& b) { return order_of(a) < order_of(b); });
}

/// Both ends of a link may have timed it.
std::vector<Traffic> collect_by_sender(std::vector<Traffic> own, Communicator& processes) {
  if (processes.count() == 1) return own;
  std::vector<Bytes> outgoing(static_cast<size_t>(processes.count()));
  for (const Traffic& entry : std::exchange(own, {}))
    wire::write(outgoing[entry.rank % processes.count()], entry);
  for (const Bytes& message : processes.exchange(std::move(outgoing))) {
    for (std::string_view rest = message; !rest.empty();) own.push_back(wire::read<Traffic>(rest));
  }
  return own;
}

std::vector<JudgedTraffic> gather_slow(std::vector<JudgedTraffic> judged, Communicator& processes) {
  std::erase_if(judged, [](const JudgedTraffic& own) { return !own.is_slow; });
  judged = concatenate(processes, std::move(judged));
  sort_by(judged, [](const auto& own) { return own.first.rank; });
  return judged;
}

std::string locality_of(const RankSet& members, const RankSites& sites) {
  const auto& first = sites.at(members.at(0)).host;
  for (const Rank rank : members.to_vector()) {
    const auto& host = sites.at(rank).host;
    if (!host || !first) return "hosts unknown";
    if (host->uid != first->uid) return "between hosts";
  }
  return "within a host";
}

}  // namespace

std::vector<JudgedTraffic> judge_traffic(const std::vector<Traffic>& traffic, Traffic::Measure measure,
                                         size_t least_likes, Communicator& processes) {
  Paces paces;
  for (const Traffic& entry : traffic) {
    if (entry.measure == measure)
      paces[{entry.transport, entry.likeness}].push_back(entry.time_ms / entry.size_mb);
  }
  paces = reduce(processes, std::move(paces), [](Paces& all, Paces&& more) {
    for (auto& [like, values] : more) append(all[like], std::move(values));
  });
  TrafficNorms norms = broadcast(processes, norms_of(paces, least_likes));

  std::map<std::tuple<Rank, Rank, uint32_t, std::string_view>, JudgedTraffic> judged;
  for (const Traffic& entry : traffic) {
    if (entry.measure != measure) continue;
    const auto usual = norms.usual_ms_per_mb.find({entry.transport, entry.likeness});
    if (usual == norms.usual_ms_per_mb.end()) continue;
    const Tally tally{entry.size_mb, entry.time_ms, entry.size_mb * usual->second};
    const uint32_t group_hash = measure == Traffic::Measure::channel ? entry.group_hash : 0;
    JudgedTraffic& own = judged[{entry.rank, entry.peer, group_hash, entry.transport}];
    if (own.by_group.empty()) own.first = entry;
    own.whole.add(tally);
    own.by_group[entry.group_hash].add(tally);
  }
  std::vector<JudgedTraffic> all;
  all.reserve(judged.size());
  for (auto& [key, own] : judged) {
    own.is_slow = own.whole.excess() > std::max(least_link_excess, norms.most_excess[own.first.transport]);
    all.push_back(std::move(own));
  }
  return all;
}

SiftedTraffic sift_traffic(std::vector<Traffic> own, const RunContext& run) {
  using enum Traffic::Measure;
  Communicator& processes = run.processes;
  SiftedTraffic sifted{.is_empty = !processes.is_true_anywhere(!own.empty())};
  std::copy_if(own.begin(), own.end(), std::back_inserter(sifted.channels),
               [](const Traffic& entry) { return entry.measure == channel; });
  sifted.channels = concatenate(processes, std::move(sifted.channels));
  for (Traffic& entry : sifted.channels) entry.transport = locality_of(entry.members, run.sites);
  sort_traffic(sifted.channels);

  std::erase_if(own, [](const Traffic& entry) { return entry.measure == channel; });
  own = collect_by_sender(std::move(own), processes);
  sort_traffic(own);
  std::vector<JudgedTraffic> ranks = judge_traffic(own, rank, 2, processes);
  // Two may be the directions of one link.
  std::vector<JudgedTraffic> links = judge_traffic(own, link, 3, processes);
  std::set<Rank> sends_soundly;
  for (const JudgedTraffic& judged : links) {
    if (!judged.is_slow) sends_soundly.insert(judged.first.rank);
  }
  for (JudgedTraffic& judged : ranks)
    judged.sender_has_sound_link = sends_soundly.contains(judged.first.rank);
  sifted.slow_ranks = gather_slow(std::move(ranks), processes);
  sifted.slow_links = gather_slow(std::move(links), processes);
  return sifted;
}

}  // namespace rankfold::diagnosis
