#include "analyses/hangs/late_enqueues.hpp"

#include <algorithm>

#include "analyses/matching/meetings.hpp"

namespace rankfold::hangs {
namespace {

using Habits = std::map<Rank, LateEnqueues::Habit>;

struct Enqueue {
  int64_t sequence;
  int64_t time_ns;
};

void count_lateness(const Shuffle::Bucket& bucket, Habits& habits) {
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
  const Meetings meetings = finder.find();
  for (size_t meeting = 0; meeting < meetings.size(); ++meeting) {
    std::vector<std::pair<int64_t, Rank>> arrivals;
    for (const auto [member, call] : meetings[meeting])
      arrivals.emplace_back(members[member][call].time_ns, bucket.records[member].order);
    if (arrivals.size() < 2) continue;
    std::sort(arrivals.begin(), arrivals.end());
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

void LateEnqueues::add(Rank rank, std::span<const DumpedMessage> messages, const Symbols& symbols) {
  constexpr size_t newest_calls = 256;
  std::map<Symbol, std::vector<Enqueue>> groups;
  for (const DumpedMessage& message : messages.last(std::min(newest_calls, messages.size()))) {
    if (message.requested_ns > 0 && message.sequence >= 0 && !is_point_to_point(message.kind))
      groups[message.group].push_back({message.sequence, message.requested_ns});
  }
  for (const auto& [group, enqueues] : groups)
    by_group_.add(std::string(symbols[group].value_or("")), rank, pack(enqueues));
}

Habits LateEnqueues::habitually_late(const RunContext& run) {
  constexpr int64_t least_late_calls = 5;
  Habits own;
  for (const Shuffle::Bucket& bucket : by_group_.shuffle_by_key(run.processes)) count_lateness(bucket, own);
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
           habit.late_ns < 3 * habit.early_ns;
  });
  return all;
}

}  // namespace rankfold::hangs
