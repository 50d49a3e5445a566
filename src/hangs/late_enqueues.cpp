#include "hangs/late_enqueues.hpp"

#include <algorithm>

#include "align/meetings.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold::hangs {
namespace {

using Habits = std::map<Rank, LateEnqueues::Habit>;

struct Enqueue {
  int64_t sequence;
  int64_t time_ns;
  int64_t seen_ended_ns;
};

/// How long after one member of a group another enqueues, by their own clocks.
struct Lag {
  Rank rank;
  Rank peer;
  uint32_t group;
  double high_ns;         // In the tenth of the calls in which it is latest.
  double most_offset_ns;  // A fast clock adds to every time, so it explains no more than this.
};

/// Against the lowest other members, which are the likeliest to be the same in the rank's other groups.
void measure_lags(const Shuffle::Bucket& bucket, const std::vector<std::vector<Enqueue>>& members,
                  std::vector<Lag>& lags) {
  constexpr size_t peer_count = 2;
  for (size_t member = 0; member < members.size(); ++member) {
    for (size_t peer = 0; peer < std::min(members.size(), peer_count + (member < peer_count ? 1 : 0));
         ++peer) {
      std::vector<double> enqueued_ns;
      std::vector<double> ended_ns;
      auto theirs = members[peer].begin();
      for (const Enqueue& own : members[member]) {
        while (theirs != members[peer].end() && theirs->sequence < own.sequence) ++theirs;
        if (peer == member || theirs == members[peer].end() || theirs->sequence != own.sequence) continue;
        enqueued_ns.push_back(static_cast<double>(own.time_ns - theirs->time_ns));
        if (own.seen_ended_ns > 0 && theirs->seen_ended_ns > 0)
          ended_ns.push_back(static_cast<double>(own.seen_ended_ns - theirs->seen_ended_ns));
      }
      if (enqueued_ns.empty()) continue;
      lags.push_back(
          {static_cast<Rank>(bucket.records[member].order), static_cast<Rank>(bucket.records[peer].order),
           short_text::hash(bucket.key), lower_quantile(enqueued_ns, 0.9),
           std::min(lower_quantile(enqueued_ns, 0.1), ended_ns.empty() ? HUGE_VAL : lower_median(ended_ns))});
    }
  }
}

/// For each rank, the lateness that no error of its clock explains, in the group that shows most.
std::map<Rank, double> proven_lateness_ns(const std::vector<Lag>& lags) {
  std::map<std::pair<Rank, Rank>, double> offsets_ns;
  for (const Lag& lag : lags) {
    double& offset_ns = offsets_ns.try_emplace({lag.rank, lag.peer}, HUGE_VAL).first->second;
    offset_ns = std::clamp(lag.most_offset_ns, 0.0, offset_ns);
  }
  std::map<std::pair<Rank, uint32_t>, double> by_group_ns;
  for (const Lag& lag : lags) {
    double& least_ns = by_group_ns.try_emplace({lag.rank, lag.group}, HUGE_VAL).first->second;
    least_ns = std::min(least_ns, lag.high_ns - offsets_ns[{lag.rank, lag.peer}]);
  }
  std::map<Rank, double> proven_ns;
  for (const auto& [key, late_ns] : by_group_ns)
    proven_ns[key.first] = std::max(proven_ns[key.first], late_ns);
  return proven_ns;
}

void count_lateness(const Shuffle::Bucket& bucket, Habits& habits, std::vector<Lag>& lags) {
  constexpr int64_t least_late_ns = 1'000'000;
  constexpr int64_t most_ns = 1'000'000'000'000;
  std::vector<std::vector<Enqueue>> members;
  MeetingFinder finder;
  for (const Shuffle::Record& record : bucket.records) {
    const auto& own = members.emplace_back(unpack<std::vector<Enqueue>>(record.bytes.read()));
    for (uint32_t index = 0; index < own.size(); ++index)
      finder.add({static_cast<uint32_t>(members.size() - 1), index},
                 {unmarked_step, 0, static_cast<uint32_t>(own[index].sequence), Label::sequence});
  }
  measure_lags(bucket, members, lags);
  const Meetings meetings = finder.find();
  for (size_t meeting = 0; meeting < meetings.size(); ++meeting) {
    std::vector<std::pair<int64_t, Rank>> arrivals;
    for (const auto [member, call] : meetings[meeting])
      arrivals.emplace_back(members[member][call].time_ns, bucket.records[member].order);
    if (arrivals.size() < 2) continue;
    sort_items(arrivals);
    const int64_t median_ns = arrivals[(arrivals.size() - 1) / 2].first;
    for (const auto& [time_ns, rank] : arrivals) {
      LateEnqueues::Habit& habit = habits[rank];
      ++habit.calls;
      habit.early_ns += std::min(most_ns, arrivals.back().first - time_ns);
      if (time_ns - median_ns < least_late_ns) continue;
      ++habit.late_calls;
      habit.late_ns += std::min(most_ns, time_ns - median_ns);
    }
  }
}

}  // namespace

void LateEnqueues::add(Rank rank, std::span<const DumpedGroup> groups,
                       std::span<const DumpedMessage> messages, const Symbols& symbols) {
  constexpr size_t newest_calls = 256;
  std::map<Symbol, std::vector<Enqueue>> enqueues;
  for (const DumpedMessage& message : messages.last(std::min(newest_calls, messages.size()))) {
    if (message.requested_ns > 0 && message.sequence >= 0 && !is_point_to_point(message.kind))
      enqueues[message.group].push_back({message.sequence, message.requested_ns, message.seen_ended_ns});
  }
  for (const DumpedGroup& group : groups) {
    if (!enqueues.contains(group.name)) continue;
    // Groups may share a name.
    const Rank first = group.members.empty() ? 0 : group.members.at(0);
    by_group_.add(std::to_string(first).append(" ").append(symbols[group.name].value_or("")), rank,
                  pack(enqueues[group.name]));
  }
}

Habits LateEnqueues::habitually_late(const RunContext& run) {
  constexpr int64_t least_late_calls = 5;
  Habits own;
  std::vector<Lag> lags;
  for (const Shuffle::Bucket& bucket : by_group_.shuffle_by_key(run.processes))
    count_lateness(bucket, own, lags);
  std::map<Rank, double> proven_ns = proven_lateness_ns(concatenate(run.processes, std::move(lags)));
  Habits all = reduce(run.processes, std::move(own), [](Habits& sum, const Habits& other) {
    for (const auto& [rank, habit] : other) {
      Habit& total = sum[rank];
      total = {total.calls + habit.calls, total.late_calls + habit.late_calls, total.late_ns + habit.late_ns,
               total.early_ns + habit.early_ns};
    }
  });
  std::erase_if(all, [&](const auto& entry) {
    const Habit& habit = entry.second;
    return habit.late_calls < std::max(least_late_calls, habit.calls / 10) ||
           habit.late_ns < 3 * habit.early_ns ||
           2 * proven_ns[entry.first] * static_cast<double>(habit.late_calls) <
               static_cast<double>(habit.late_ns);
  });
  return all;
}

}  // namespace rankfold::hangs
