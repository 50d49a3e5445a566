#include "analyses/findings/slow_traffic.hpp"

#include "support/statistics.hpp"

namespace rankfold::diagnosis {

std::vector<JudgedTraffic> judge_traffic(const std::vector<Traffic>& traffic, Traffic::Measure measure,
                                         size_t least_likes) {
  // Sound links of real captures differ by up to a fifth; one that has lost half its lanes takes twice as
  // long.
  constexpr double least_link_excess = 0.25;
  constexpr double least_deviations = 6;  // Among a million normal samples, none is expected this far out.
  using enum Traffic::Measure;
  std::map<std::pair<std::string_view, uint64_t>, std::vector<const Traffic*>> likes;
  for (const Traffic& entry : traffic) {
    if (entry.measure == measure) likes[{entry.transport, entry.likeness}].push_back(&entry);
  }
  std::map<std::tuple<Rank, Rank, uint32_t, std::string_view>, JudgedTraffic> judged;
  std::map<std::string_view, std::vector<double>> shortfalls;
  for (const auto& [key, entries] : likes) {
    if (entries.size() < least_likes) continue;
    std::vector<double> paces;
    for (const Traffic* entry : entries) paces.push_back(entry->time_ms / entry->size_mb);
    const double usual_ms_per_mb = lower_median(std::move(paces));
    for (const Traffic* entry : entries) {
      const Tally tally{entry->size_mb, entry->time_ms, entry->size_mb * usual_ms_per_mb};
      JudgedTraffic& own =
          judged[{entry->rank, entry->peer, measure == channel ? entry->group_hash : 0, key.first}];
      own.first = own.first != nullptr ? own.first : entry;
      own.whole.add(tally);
      own.by_group[entry->group_hash].add(tally);
      if (tally.excess() < 0) shortfalls[key.first].push_back(tally.excess());
    }
  }
  std::map<std::string_view, double> thresholds;
  for (const auto& [transport, values] : shortfalls)
    thresholds[transport] = least_deviations * robust_deviation(values);
  std::vector<JudgedTraffic> all;
  for (auto& [key, own] : judged) {
    own.is_slow = own.whole.excess() > std::max(least_link_excess, thresholds[own.first->transport]);
    all.push_back(std::move(own));
  }
  return all;
}

}  // namespace rankfold::diagnosis
