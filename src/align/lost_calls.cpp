#include "align/lost_calls.hpp"

#include <algorithm>
#include <numeric>

#include "support/collector.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

/// Aligned clocks are good to some tens of microseconds. A wrong pair of calls that close moves no wait.
constexpr double alignment_error_us = 50;

/// For each member, the last other one to come before its call ended, or else the first to come. That may be
/// its sender or its receiver, which holds a long message up just as well.
std::vector<size_t> partners_by_coincidence(const std::vector<std::pair<double, double>>& spans_us) {
  std::vector<size_t> by_start(spans_us.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  sort_items(by_start, [&](size_t a, size_t b) { return spans_us[a].first < spans_us[b].first; });
  std::vector<size_t> partners;
  partners.reserve(spans_us.size());
  for (const auto& [start_us, end_us] : spans_us) {
    auto later = std::partition_point(by_start.begin(), by_start.end(), [&, end = end_us](size_t other) {
      return spans_us[other].first <= end + alignment_error_us;
    });
    if (later[-1] == partners.size()) --later;
    partners.push_back(later == by_start.begin() ? by_start[1] : later[-1]);
  }
  return partners;
}

}  // namespace

void meet_despite_losses(std::span<const Attendee> calls, const std::vector<MemberCalls>& members,
                         const RankClocks& clocks, Meetings& meetings) {
  std::vector<std::pair<std::span<const Attendee>, RankClock>> left;  // By member.
  size_t most_count = 0;
  for (auto first = calls.begin(), end = first; first != calls.end(); first = end) {
    end = std::find_if(first, calls.end(),
                       [&](const Attendee& other) { return other.member != first->member; });
    left.emplace_back(std::span(first, end), clock_in(clocks, members[first->member].rank));
    most_count = std::max(most_count, left.back().first.size());
  }
  const auto next_of = [&](std::span<const Attendee> own) -> const Call& {
    return members[own.front().member].calls[own.front().call];
  };
  for (; most_count > 0; --most_count) {
    double end_us = -HUGE_VAL;
    for (const auto& [own, clock] : left) {
      if (own.size() == most_count) end_us = std::max(end_us, clock.reference_time_us(next_of(own).end_us()));
    }
    for (auto& [own, clock] : left) {
      if (own.empty() || (own.size() < most_count &&
                          clock.reference_time_us(next_of(own).start_us) > end_us + alignment_error_us))
        continue;
      meetings.attendees.push_back(own.front());
      own = own.subspan(1);
    }
    meetings.close();
  }
}

CallPairs pair_despite_losses(std::span<const Call> sender, std::span<const uint32_t> sends,
                              std::span<const Call> receiver, std::span<const uint32_t> receives,
                              double lead_us) {
  const auto is_possible = [&](uint32_t send, uint32_t receive) {
    return sender[send].start_us + lead_us <= receiver[receive].end_us() + alignment_error_us;
  };
  CallPairs pairs;
  if (sends.size() > receives.size()) {
    for (; !receives.empty(); sends = sends.first(sends.size() - 1)) {
      if (sends.size() > receives.size() && !is_possible(sends.back(), receives.back())) continue;
      pairs.emplace_back(sends.back(), receives.back());
      receives = receives.first(receives.size() - 1);
    }
    return pairs;
  }
  for (; !sends.empty(); receives = receives.subspan(1)) {
    if (receives.size() > sends.size() && !is_possible(sends.front(), receives.front())) continue;
    pairs.emplace_back(sends.front(), receives.front());
    sends = sends.subspan(1);
  }
  return pairs;
}

void name_exchange_partners(std::vector<MemberCalls>& members, const RankClocks& clocks) {
  std::vector<std::vector<Call*>> exchanges;
  std::vector<MemberCalls*> callers;
  for (MemberCalls& member : members) {
    std::vector<Call*> own;
    for (Call& call : member.calls) {
      if (call.is_mpi() && call.has(Call::sends) && call.has(Call::receives)) own.push_back(&call);
    }
    if (own.empty()) continue;
    if (!exchanges.empty() && own.size() != exchanges.front().size()) return;
    exchanges.push_back(std::move(own));
    callers.push_back(&member);
  }
  if (exchanges.size() < 2) return;
  std::vector<RankClock> own_clocks;
  own_clocks.reserve(callers.size());
  for (const MemberCalls* member : callers) own_clocks.push_back(clock_in(clocks, member->rank));
  std::vector<std::vector<Call>> sends(callers.size());
  std::vector<std::pair<double, double>> spans_us(callers.size());
  for (size_t place = 0; place < exchanges.front().size(); ++place) {
    for (size_t member = 0; member < callers.size(); ++member) {
      const Call& call = *exchanges[member][place];
      spans_us[member] = {own_clocks[member].reference_time_us(call.start_us),
                          own_clocks[member].reference_time_us(call.end_us())};
    }
    const std::vector<size_t> senders = partners_by_coincidence(spans_us);
    for (size_t member = 0; member < callers.size(); ++member) {
      Call& send = sends[senders[member]].emplace_back(*exchanges[senders[member]][place]);
      std::tie(send.duration_us, send.traits) = std::pair(0, Call::sends | Call::has_peer);
      send.series = callers[member]->address;
      exchanges[member][place]->traits = Call::receives | Call::has_peer;
      exchanges[member][place]->series = callers[senders[member]]->address;
    }
  }
  for (size_t member = 0; member < callers.size(); ++member) {
    append(sends[member], std::move(callers[member]->calls));
    sort_by(sends[member], &Call::start_us);
    callers[member]->calls = std::move(sends[member]);
  }
}

}  // namespace rankfold
