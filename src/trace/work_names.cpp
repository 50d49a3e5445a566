#include "trace/work_names.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "support/sorting.hpp"
#include "trace/host_vocabulary.hpp"

namespace rankfold {

std::optional<WorkName> function_at(std::string_view place) {
  const std::string_view name = place.substr(place.rfind(place_separator) + 1);
  if (!vocabulary::is_users_place(name)) return std::nullopt;
  return WorkName{SpanKind::frame, std::string(name)};
}

bool is_scaled(const WorkName& work, std::span<const NumberPattern> scaled) {
  return std::any_of(scaled.begin(), scaled.end(), [&](const NumberPattern& pattern) {
    return pattern.find_in(std::string_view(work.name).substr(0, NumberPattern::most_bytes));
  });
}

void keep_longest(std::vector<std::pair<WorkName, double>>& times, std::span<const NumberPattern> scaled) {
  sort_items(times, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first.name) < std::tie(a.second, b.first.name);
  });
  const auto rest = times.begin() + static_cast<ptrdiff_t>(std::min(times.size(), most_work_names));
  times.erase(
      std::remove_if(rest, times.end(), [&](const auto& entry) { return !is_scaled(entry.first, scaled); }),
      times.end());
}

void name_shares(TracedGraph& graph, const Symbols& symbols, std::span<const NumberPattern> scaled) {
  std::map<std::pair<Symbol, bool>, std::optional<uint32_t>> keys;  // By name, and whether it is the host's.
  std::map<uint32_t, std::pair<WorkName, double>> by_key;
  for (WorkShare& share : graph.shares) {
    const bool is_on_host = graph.nodes[share.node].track == TracedNode::host_track;
    const auto [entry, is_new] = keys.try_emplace({share.key, is_on_host});
    if (is_new) {
      const std::string_view name = symbols[share.key].value_or("");
      if (const auto work = is_on_host ? function_at(name) : WorkName{SpanKind::kernel, std::string(name)}) {
        entry->second = work->key();
        by_key[work->key()].first = *work;
      }
    }
    share.key = entry->second.value_or(0);
    if (entry->second) by_key[share.key].second += share.time_us;
  }
  std::vector<std::pair<WorkName, double>> times;
  times.reserve(by_key.size());
  for (auto& [key, time] : by_key) times.push_back(std::move(time));
  keep_longest(times, scaled);
  std::set<uint32_t> kept;
  for (auto& [work, time_us] : times) kept.insert(graph.names.emplace_back(std::move(work)).key());
  std::erase_if(graph.shares, [&](const WorkShare& share) { return !kept.contains(share.key); });
}

}  // namespace rankfold
