#include "align/any_source.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "align/lost_calls.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

constexpr uint32_t any_tag = UINT32_MAX;
constexpr double clock_error_us = 500;

/// The sends of one rank with one tag, which never overtake each other.
struct SendQueue {
  int32_t sender = 0;
  uint32_t tag = 0;
  std::vector<double> starts_us;  // On the common clock.
  std::vector<uint32_t> places;   // Of each, among all that its rank sends.
};

void take(Call& receive, const SendQueue& queue) {
  receive.series = queue.sender;
  receive.label = queue.tag;
  receive.traits |= Call::has_peer;
}

/// A send for each of some receives: its queue, and its index there.
using Naming = std::vector<std::tuple<Call*, const SendQueue*, size_t>>;

/// In an exchange of halos a quick neighbour's next send may begin before a slow one's last, so time
/// misleads. If all queues are as long, each round of receives takes one send from each.
Naming name_by_rounds(const std::vector<SendQueue>& queues, const std::vector<Call*>& receives) {
  const size_t rounds = queues.front().starts_us.size();
  const bool are_even = std::all_of(queues.begin(), queues.end(),
                                    [&](auto& queue) { return queue.starts_us.size() == rounds; });
  if (!are_even || receives.size() % rounds != 0 || receives.size() / rounds < queues.size()) return {};
  std::vector<const SendQueue*> by_start(queues.size());
  std::transform(queues.begin(), queues.end(), by_start.begin(),
                 [](const SendQueue& queue) { return &queue; });
  Naming naming;
  for (size_t round = 0; round < rounds; ++round) {
    sort_items(by_start, [&](auto* a, auto* b) { return a->starts_us[round] < b->starts_us[round]; });
    // The longest-lasting ones, since a receive from nobody ends at once.
    const size_t first = (round + 1) * (receives.size() / rounds) - queues.size();
    for (size_t place = 0; place < queues.size(); ++place)
      naming.emplace_back(receives[first + place], by_start[place], round);
  }
  return naming;
}

/// Ranks that run the same program send in the order in which they receive.
Naming name_by_places(const std::vector<SendQueue>& queues, const std::vector<Call*>& receives) {
  std::map<uint32_t, std::pair<const SendQueue*, size_t>> by_place;
  for (const SendQueue& queue : queues) {
    for (size_t index = 0; index < queue.starts_us.size(); ++index) {
      if (!by_place.try_emplace(queue.places[index], &queue, index).second) return {};
    }
  }
  if (by_place.size() != receives.size()) return {};
  Naming naming;
  for (const auto& [place, send] : by_place)
    naming.emplace_back(receives[naming.size()], send.first, send.second);
  return naming;
}

/// Takes it, unless it has more than a few receives end before their sends begin.
bool try_naming(const Naming& naming, const RankClock& clock) {
  size_t impossible_count = 0;
  for (const auto& [receive, queue, index] : naming)
    impossible_count +=
        queue->starts_us[index] > clock.reference_time_us(receive->end_us()) + clock_error_us ? 1 : 0;
  if (naming.empty() || 100 * impossible_count > naming.size()) return false;
  for (const auto& [receive, queue, index] : naming) take(*receive, *queue);
  return true;
}

/// The receive that ends first takes the send that began first.
void name_by_time(const std::vector<SendQueue>& queues, const std::vector<Call*>& receives,
                  const RankClock& clock) {
  std::vector<std::pair<double, const SendQueue*>> sends;
  for (const SendQueue& queue : queues) {
    for (const double start_us : queue.starts_us) sends.emplace_back(start_us, &queue);
  }
  sort_items(sends, [](auto& a, auto& b) { return a.first < b.first; });
  auto next = sends.begin();
  for (Call* receive : receives) {
    if (next != sends.end() && (sends.size() == receives.size() ||
                                next->first <= clock.reference_time_us(receive->end_us()) + clock_error_us))
      take(*receive, *(next++)->second);
  }
}

using Queues = std::map<std::pair<uint32_t, int32_t>, SendQueue>;  // By tag and sender.

void name_senders_of(MemberCalls& receiver, Queues& queues, const RankClock& clock) {
  std::map<uint32_t, std::vector<Call*>> unstated;  // By tag, so that those of any tag come last.
  std::map<std::pair<uint32_t, int32_t>, size_t> stated_counts;
  for (Call& call : receiver.calls) {
    if (!call.has(Call::receives)) continue;
    if (call.has(Call::has_peer)) {
      ++stated_counts[{call.label, static_cast<int32_t>(call.series)}];
    } else {
      unstated[call.label].push_back(&call);
    }
  }
  for (auto& [tag, receives] : unstated) {
    sort_items(receives, [](auto* a, auto* b) { return std::round(a->end_us()) < std::round(b->end_us()); });
    std::vector<SendQueue> open;
    for (auto& [key, queue] : queues) {
      if (tag != any_tag && tag != queue.tag) continue;
      const size_t stated =
          std::min(queue.starts_us.size(), stated_counts[key] + stated_counts[{any_tag, queue.sender}]);
      queue.starts_us.resize(queue.starts_us.size() - stated);
      if (!queue.starts_us.empty()) open.push_back(std::exchange(queue, {}));
    }
    if (open.empty() || try_naming(name_by_rounds(open, receives), clock) ||
        try_naming(name_by_places(open, receives), clock))
      continue;
    name_by_time(open, receives, clock);
  }
}

/// A receive that names its sender and takes any tag gets that sender's next message.
void name_unstated_tags(MemberCalls& receiver, const Queues& queues) {
  std::map<int32_t, std::vector<Call*>> by_sender;
  for (Call& call : receiver.calls) {
    if (call.has(Call::receives) && call.has(Call::has_peer) && call.label == any_tag)
      by_sender[call.series].push_back(&call);
  }
  for (const auto& [sender, receives] : by_sender) {
    std::vector<std::pair<double, uint32_t>> sends;
    for (const auto& [key, queue] : queues) {
      for (const double start_us : queue.sender == sender ? queue.starts_us : std::vector<double>())
        sends.emplace_back(start_us, queue.tag);
    }
    sort_items(sends);
    for (size_t index = 0; index < sends.size() && sends.size() == receives.size(); ++index)
      receives[index]->label = sends[index].second;
  }
}

}  // namespace

void name_unstated_senders(std::vector<MemberCalls>& members, const RankClocks& clocks,
                           bool has_all_senders) {
  const auto is_unstated = [](const Call& call) {
    return call.has(Call::receives) && (!call.has(Call::has_peer) || call.label == any_tag);
  };
  std::map<int32_t, Queues> by_receiver;
  for (const MemberCalls& member : members) {
    if (std::any_of(member.calls.begin(), member.calls.end(), is_unstated)) by_receiver[member.address];
  }
  if (by_receiver.empty()) return;
  for (const MemberCalls& member : members) {
    const RankClock clock = clock_in(clocks, member.rank);
    uint32_t place = 0;
    for (const Call& call : member.calls) {
      place += call.has(Call::sends) ? 1 : 0;
      const auto receiver = call.has(Call::sends) ? by_receiver.find(call.series) : by_receiver.end();
      if (receiver == by_receiver.end()) continue;
      SendQueue& queue =
          receiver->second.try_emplace({call.label, member.address}, SendQueue{member.address, call.label})
              .first->second;
      queue.starts_us.push_back(clock.reference_time_us(call.start_us));
      queue.places.push_back(place);
    }
  }
  for (MemberCalls& member : members) {
    const auto queues = by_receiver.find(member.address);
    if (queues == by_receiver.end()) continue;
    name_unstated_tags(member, queues->second);
    name_senders_of(member, queues->second, clock_in(clocks, member.rank));
    const bool has_named = std::any_of(member.calls.begin(), member.calls.end(), [](auto& call) {
      return call.has(Call::receives) && call.has(Call::has_peer);
    });
    std::erase_if(member.calls, [&](const Call& call) {
      return has_all_senders && has_named && !call.has(Call::has_peer) && call.awaited_from_us > 0;
    });
  }
}

}  // namespace rankfold
