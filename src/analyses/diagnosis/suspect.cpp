#include "analyses/diagnosis/suspect.hpp"

#include <fmt/core.h>

#include <set>

#include "support/text.hpp"

namespace rankfold::diagnosis {

std::string ranks_with_sites(const RankSet& ranks, const RankSites& sites) {
  constexpr size_t most_hosts = 4;
  std::map<std::string, std::vector<Rank>> devices_by_host;
  for (const Rank rank : ranks.to_vector()) {
    const RankSite& site = sites.at(rank);
    if (site.host || !site.devices.empty())
      append(devices_by_host[site.host ? site.host->label() : ""], site.devices);
  }
  std::vector<std::string> places;
  for (const auto& [host, numbers] : devices_by_host) {
    const RankSet devices(numbers);
    const std::string listed =
        devices.empty() ? "" : fmt::format("device{} {}", devices.size() > 1 ? "s" : "", devices.ranges(8));
    places.push_back(fmt::format("{}{}{}", host, host.empty() || listed.empty() ? "" : ", ", listed));
  }
  if (places.size() > most_hosts) {
    places = {fmt::format("{} hosts, {} to {}", places.size(), devices_by_host.begin()->first,
                          devices_by_host.rbegin()->first)};
  }
  return fmt::format("rank{} {}{}", ranks.size() > 1 ? "s" : "", ranks.ranges(8),
                     places.empty() ? "" : " (" + join(places, "; ") + ")");
}

std::vector<Suspect> suspects_from(std::string_view kind, const std::vector<Outlier>& outliers,
                                   const RankSites& sites,
                                   FunctionRef<std::string(double, double, bool)> describe) {
  constexpr size_t most_suspects = 8;  // Each costs a lane in the replay, and a reader's patience.
  std::map<std::string, size_t> host_sizes;
  for (const auto& [rank, site] : sites) {
    if (site.host) ++host_sizes[site.host->uid];
  }
  using Cluster = std::vector<const Outlier*>;
  std::map<std::string, Cluster> by_host;
  for (const Outlier& outlier : outliers) {
    const auto& host = sites.at(outlier.rank).host;
    by_host[host ? host->uid : ""].push_back(&outlier);
  }
  std::vector<Cluster> clusters;
  for (const auto& [host, members] : by_host) {
    if (!host.empty() && 2 * members.size() > host_sizes[host]) {
      clusters.push_back(members);
      continue;
    }
    for (const Outlier* outlier : members) clusters.push_back({outlier});
  }
  const auto oddness = [](const Cluster& cluster) {
    return std::abs(std::log(cluster.front()->own / cluster.front()->usual));
  };
  std::stable_sort(clusters.begin(), clusters.end(),
                   [&](const Cluster& a, const Cluster& b) { return oddness(a) > oddness(b); });
  for (; clusters.size() > most_suspects; clusters.pop_back())
    append(clusters[most_suspects - 1], clusters.back());

  std::vector<Suspect> suspects;
  for (const Cluster& cluster : clusters) {
    Suspect& suspect = suspects.emplace_back(Suspect{kind});
    std::vector<Rank> ranks;
    double own = 0;
    double usual = 0;
    for (const Outlier* outlier : cluster) {
      ranks.push_back(outlier->rank);
      own += outlier->own / static_cast<double>(cluster.size());
      usual += outlier->usual / static_cast<double>(cluster.size());
      suspect.remedy.add(outlier->remedy);
    }
    suspect.ranks = RankSet(std::move(ranks));
    suspect.sign =
        ranks_with_sites(suspect.ranks, sites) + " " + describe(own, usual, suspect.ranks.size() > 1);
  }
  return suspects;
}

}  // namespace rankfold::diagnosis
