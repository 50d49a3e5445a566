#include "diagnosis/findings/suspect.hpp"

#include "support/sorting.hpp"

namespace rankfold::diagnosis {

std::vector<Suspect> suspects_from(const std::vector<Outlier>& outliers, const RankSites& sites,
                                   const std::string& measure) {
  std::map<std::string, size_t> host_sizes;
  for (const auto& [rank, site] : sites) {
    if (site.host) ++host_sizes[site.host->uid];
  }
  using Cluster = std::vector<const Outlier*>;
  std::map<std::string, Cluster> by_host;
  for (const Outlier& outlier : outliers) {
    const auto site = sites.find(outlier.rank);
    by_host[site != sites.end() && site->second.host ? site->second.host->uid : ""].push_back(&outlier);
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
  sort_items(clusters, [&](const Cluster& a, const Cluster& b) { return oddness(a) > oddness(b); });
  for (; clusters.size() > most_suspects_of_a_kind; clusters.pop_back())
    append(clusters[most_suspects_of_a_kind - 1], clusters.back());

  std::vector<Suspect> suspects;
  for (const Cluster& cluster : clusters) {
    Suspect& suspect = suspects.emplace_back();
    std::vector<Rank> ranks;
    double own = 0;
    double usual = 0;
    for (const Outlier* outlier : cluster) {
      ranks.push_back(outlier->rank);
      append(ranks, outlier->partners);
      own += outlier->own / static_cast<double>(cluster.size());
      usual += outlier->usual / static_cast<double>(cluster.size());
      suspect.remedy.add(outlier->remedy);
      suspect.most_saved_us = std::max(suspect.most_saved_us, outlier->most_saved_us);
    }
    suspect.ranks = RankSet(std::move(ranks));
    suspect.numbers = {{measure, own}, {"usual_" + measure, usual}};
    if (const auto& steps = cluster.front()->steps)
      suspect.numbers.insert({{"first_step", steps->first}, {"last_step", steps->second}});
  }
  return suspects;
}

}  // namespace rankfold::diagnosis
