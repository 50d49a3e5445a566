#include "align/mpi_roles.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

/// Set-up and output make calls too, but few of each.
constexpr int64_t fewest_calls = 3;

/// Each rank's number of senders above it. Empty if data comes back to where it was.
std::map<Rank, int32_t> depths_of(const std::vector<MpiHabits>& all) {
  std::map<Rank, const MpiHabits*> by_rank;
  std::map<Rank, size_t> sender_counts;
  for (const MpiHabits& own : all) {
    by_rank[own.rank] = &own;
    for (const Rank receiver : own.receivers) ++sender_counts[receiver];
  }
  std::map<Rank, int32_t> depths;
  std::vector<Rank> ready;
  for (const MpiHabits& own : all) {
    if (!sender_counts.contains(own.rank)) ready.push_back(own.rank);
  }
  for (int32_t depth = 0; !ready.empty(); ++depth) {
    for (const Rank rank : std::exchange(ready, {})) {
      depths[rank] = depth;
      for (const Rank receiver : by_rank.at(rank)->receivers) {
        if (--sender_counts[receiver] == 0 && by_rank.contains(receiver)) ready.push_back(receiver);
      }
    }
  }
  return depths.size() == all.size() ? depths : std::map<Rank, int32_t>();
}

std::optional<Rank> hub_of(const std::vector<MpiHabits>& all) {
  constexpr size_t fewest_spokes = 3;  // Two are also the ends of a row of three.
  std::map<Rank, size_t> spoke_counts;
  for (const MpiHabits& own : all) {
    if (own.receivers.size() == 1) ++spoke_counts[own.receivers.front()];
  }
  for (const auto& [rank, count] : spoke_counts) {
    if (count >= fewest_spokes && count + 1 >= all.size()) return rank;
  }
  return std::nullopt;
}

/// By their lowest rank.
template <class Key>
std::vector<RankSet> ranks_by(const std::vector<MpiHabits>& all, const auto& key_of) {
  std::map<Key, size_t> places;
  std::vector<std::vector<Rank>> members;
  for (const MpiHabits& own : all) {
    const auto [place, is_new] = places.try_emplace(key_of(own), members.size());
    if (is_new) members.emplace_back();
    members[place->second].push_back(own.rank);
  }
  std::vector<RankSet> sets;
  sets.reserve(members.size());
  for (std::vector<Rank>& ranks : members) sets.emplace_back(std::move(ranks));
  return sets;
}

std::vector<RankSet> roles_of(const std::vector<MpiHabits>& all, std::optional<Rank> hub) {
  std::set<std::string> often_made;
  for (const MpiHabits& own : all) {
    int64_t all_count = 0;
    for (const auto& [call, count] : own.call_counts) all_count += count;
    // Equals also differ in a call or two, as when some send first and others receive.
    for (const auto& [call, count] : own.call_counts) {
      if (count >= fewest_calls && 6 * count >= all_count) often_made.insert(call);
    }
  }
  std::map<std::string, int64_t> most_counts;
  for (const MpiHabits& own : all) {
    for (const auto& [call, count] : own.call_counts)
      most_counts[call] = std::max(most_counts[call], own.rank == hub ? 0 : count);
  }
  return ranks_by<std::vector<bool>>(all, [&](const MpiHabits& own) {
    std::vector<bool> makes{own.rank == hub};
    for (const std::string& call : often_made)
      makes.push_back(own.call_counts.contains(call) && 10 * own.call_counts.at(call) >= most_counts[call]);
    return makes;
  });
}

}  // namespace

void MpiHabitMeter::add(const Message& message) {
  if (message.waited_in == 0 || message.kind == MessageKind::wait) return;
  ++call_counts_[message.call];
  if (first_ns_ == 0) first_ns_ = message.start_ns;
  if (message.kind == MessageKind::receive)
    last_received_ns_ = std::max({last_received_ns_, message.end_ns, message.awaited_to_ns});
  if (message.kind != MessageKind::send || message.position != rank_ || message.peer_position == rank_)
    return;
  ++send_counts_[message.peer_position];
  last_send_ns_ = std::max(last_send_ns_, message.start_ns);
}

MpiHabits MpiHabitMeter::habits(const Symbols& symbols) const {
  MpiHabits habits{rank_};
  for (const auto& [call, count] : call_counts_)
    habits.call_counts[std::string(symbols[call].value_or(""))] = count;
  int64_t most_count = 1;
  for (const auto& [receiver, count] : send_counts_) most_count = std::max(most_count, count);
  for (const auto& [receiver, count] : send_counts_) {
    if (count >= fewest_calls && 10 * count >= most_count) habits.receivers.push_back(receiver);
  }
  // Equals who take turns send at once after receiving, or before it.
  habits.passes_work_on = last_received_ns_ != 0 &&
                          10 * (last_send_ns_ - last_received_ns_) > (last_send_ns_ - first_ns_) / most_count;
  return habits;
}

Stages stages_or_roles(const std::vector<MpiHabits>& all) {
  const std::map<Rank, int32_t> depths = depths_of(all);
  size_t middle_count = 0;
  size_t passing_count = 0;
  for (const MpiHabits& own : all) {
    if (depths.empty() || depths.at(own.rank) == 0 || own.receivers.empty()) continue;
    ++middle_count;
    passing_count += own.passes_work_on ? 1 : 0;
  }
  Stages stages;
  if (middle_count == 0) {
    stages.hub = hub_of(all);
    stages.all = roles_of(all, stages.hub);
    stages.are_roles = stages.all.size() > 1;
    return stages;
  }
  // Otherwise it is a shift among equals, whose ends only lack a neighbour.
  const bool is_pipeline = 2 * passing_count > middle_count;
  stages.all =
      ranks_by<int32_t>(all, [&](const MpiHabits& own) { return is_pipeline ? depths.at(own.rank) : 0; });
  sort_items(stages.all, [&](auto& a, auto& b) { return depths.at(a.at(0)) < depths.at(b.at(0)); });
  return stages;
}

}  // namespace rankfold
