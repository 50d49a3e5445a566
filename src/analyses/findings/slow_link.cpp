#include <fmt/core.h>

#include <set>

#include "analyses/findings/finding_kind.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr double least_link_excess = 0.25;

/// Transfers, and the time that they would take at the usual bandwidth of their like.
struct Tally {
  double size_mb = 0;
  double time_ms = 0;
  double usual_ms = 0;

  void add(const Tally& other) {
    *this = {size_mb + other.size_mb, time_ms + other.time_ms, usual_ms + other.usual_ms};
  }
  [[nodiscard]] double excess() const { return time_ms / usual_ms - 1; }
};

std::vector<Suspect> find_slow_link(const Clues& clues) {
  std::vector<Traffic> traffic = clues.traffic;
  std::sort(traffic.begin(), traffic.end(),
            [](const Traffic& a, const Traffic& b) { return Traffic::fields(a) < Traffic::fields(b); });
  std::map<std::pair<std::string_view, uint64_t>, std::vector<const Traffic*>> likes;
  for (const Traffic& entry : traffic) likes[{entry.transport, entry.likeness}].push_back(&entry);

  std::map<std::pair<Rank, std::string_view>, std::map<uint32_t, Tally>> by_group;
  std::map<std::string_view, std::vector<double>> shortfalls;
  for (const auto& [key, entries] : likes) {
    if (entries.size() < 2) continue;
    std::vector<double> paces;
    for (const Traffic* entry : entries) paces.push_back(entry->time_ms / entry->size_mb);
    const double usual_ms_per_mb = lower_median(std::move(paces));
    for (const Traffic* entry : entries) {
      const Tally tally{entry->size_mb, entry->time_ms, entry->size_mb * usual_ms_per_mb};
      by_group[{entry->rank, key.first}][entry->group_hash].add(tally);
      if (tally.excess() < 0) shortfalls[key.first].push_back(tally.excess());
    }
  }
  std::map<std::string_view, double> thresholds;
  for (const auto& [transport, values] : shortfalls) thresholds[transport] = 6 * robust_deviation(values);

  std::map<Rank, std::pair<Tally, Remedy>> slow;
  std::set<std::string> transports;
  for (const auto& [key, groups] : by_group) {
    Tally whole;
    for (const auto& [group, tally] : groups) whole.add(tally);
    if (!(whole.excess() > std::max(least_link_excess, thresholds[key.second]))) continue;
    auto& [total, remedy] = slow[key.first];
    total.add(whole);
    transports.emplace(key.second);
    for (const auto& [group, tally] : groups)
      remedy.links.push_back({key.first, group, std::min(1.0, tally.usual_ms / tally.time_ms)});
  }
  std::vector<Outlier> outliers;
  for (const auto& [rank, entry] : slow) {
    const Tally& total = entry.first;
    outliers.push_back({rank, total.size_mb / total.time_ms, total.size_mb / total.usual_ms, entry.second});
  }
  std::vector<Suspect> suspects = suspects_from(outliers, clues.sites, "gb_per_s");
  for (Suspect& suspect : suspects)
    suspect.names["transports"] = join({transports.begin(), transports.end()}, ", ");
  return suspects;
}

std::string describe_slow_link(const Evidence& evidence) {
  return fmt::format("{} {} data at {:.1f} GB/s, against {:.1f} GB/s for like transfers ({})", evidence.ranks,
                     evidence.verb("move"), evidence["gb_per_s"], evidence["usual_gb_per_s"],
                     evidence.name("transports"));
}

}  // namespace

extern const FindingKind slow_link_kind{"slow_link", find_slow_link, describe_slow_link};

}  // namespace rankfold::diagnosis
