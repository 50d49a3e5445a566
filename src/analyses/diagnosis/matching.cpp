#include "analyses/diagnosis/matching.hpp"

#include <algorithm>
#include <numeric>

#include "analyses/diagnosis/pairing.hpp"
#include "support/short_text.hpp"

namespace rankfold::diagnosis {
namespace {

struct Attendee {
  uint32_t member;
  uint32_t call;
};

/// The meetings of one channel, end to end, each with its attendees by member.
struct Meetings {
  std::vector<Attendee> attendees;
  std::vector<size_t> starts{0};

  void close() { starts.push_back(attendees.size()); }
  [[nodiscard]] size_t size() const { return starts.size() - 1; }
  std::span<const Attendee> operator[](size_t meeting) const {
    return std::span(attendees).subspan(starts[meeting], starts[meeting + 1] - starts[meeting]);
  }
};

/// Collectives of one step and kind match by order if every member made as many, and else by name.
Meetings collective_meetings(const std::vector<MemberCalls>& members) {
  std::map<std::pair<StepId, uint16_t>, std::vector<Attendee>> series;
  for (uint32_t member = 0; member < members.size(); ++member) {
    const std::vector<Call>& calls = members[member].calls;
    for (uint32_t call = 0; call < calls.size(); ++call)
      series[{calls[call].step, calls[call].kind_hash}].push_back({member, call});
  }
  Meetings meetings;
  for (auto& [key, all] : series) {
    const auto each = static_cast<size_t>(
        std::partition_point(all.begin(), all.end(),
                             [first = all.front()](auto& a) { return a.member == first.member; }) -
        all.begin());
    bool is_regular = all.size() % each == 0;
    for (size_t at = 0; is_regular && at < all.size(); at += each) {
      is_regular =
          all[at].member == all[at + each - 1].member && (at == 0 || all[at].member != all[at - 1].member);
    }
    if (is_regular) {
      for (size_t ordinal = 0; ordinal < each && all.size() > each; ++ordinal) {
        for (size_t at = ordinal; at < all.size(); at += each) meetings.attendees.push_back(all[at]);
        meetings.close();
      }
      continue;
    }
    std::map<uint32_t, std::vector<Attendee>> by_name;
    for (const Attendee& attendee : all)
      by_name[members[attendee.member].calls[attendee.call].name_hash].push_back(attendee);
    for (const auto& [name, named] : by_name) {
      const auto repeat = std::adjacent_find(named.begin(), named.end(),
                                             [](auto& a, auto& b) { return a.member == b.member; });
      if (named.size() < 2 || repeat != named.end()) continue;
      meetings.attendees.insert(meetings.attendees.end(), named.begin(), named.end());
      meetings.close();
    }
  }
  return meetings;
}

/// Works out who waited for whom in the meetings of one channel.
class ChannelSplit {
 public:
  ChannelSplit(const std::vector<MemberCalls>& members, const Meetings& meetings)
      : members_(members), meetings_(meetings) {
    std::vector<std::vector<ClockSample>> samples(members.size());
    for (size_t meeting = 0; meeting < meetings.size(); ++meeting) {
      const auto attendees = meetings[meeting];
      const Call& first = call_of(attendees.front());
      if (attendees.front().member != 0 || (first.traits & Call::is_rooted) != 0) continue;
      for (const Attendee& other : attendees.subspan(1)) {
        samples[other.member].push_back({first.end_us(), call_of(other).end_us() - first.end_us()});
      }
    }
    lines_.resize(members.size());
    lines_.front() = ClockLine{};
    for (size_t member = 1; member < members.size(); ++member) {
      std::vector<ClockSample>& own = samples[member];
      if (own.empty()) continue;
      std::stable_sort(own.begin(), own.end(),
                       [](const auto& a, const auto& b) { return a.time_us < b.time_us; });
      const ClockLine line = fit_clock_line(own);
      edges.push_back({members.front().rank, members[member].rank, line, static_cast<uint32_t>(own.size())});
      constexpr size_t fewest_to_trust = 8;
      if (own.size() >= fewest_to_trust) lines_[member] = line;
    }
  }

  /// For each member, its calls. Those in no meeting are left unmatched.
  [[nodiscard]] std::vector<std::vector<MatchedCall>> split(size_t full_attendance) const {
    std::vector<std::vector<MatchedCall>> matched(members_.size());
    for (size_t member = 0; member < members_.size(); ++member) {
      matched[member].reserve(members_[member].calls.size());
      for (const Call& call : members_[member].calls)
        matched[member].push_back({call.start_us, call.duration_us, 0, call.step});
    }
    std::vector<double> arrivals_us;  // Before the first attendee's end.
    for (uint32_t meeting = 0; meeting < meetings_.size(); ++meeting) {
      const auto attendees = meetings_[meeting];
      arrivals_us.clear();
      for (const Attendee& attendee : attendees) {
        arrivals_us.push_back(lateness_of_end_us(attendee, attendees.front()) -
                              call_of(attendee).duration_us);
      }
      const auto last =
          static_cast<size_t>(std::max_element(arrivals_us.begin(), arrivals_us.end()) - arrivals_us.begin());
      for (size_t index = 0; index < attendees.size(); ++index) {
        MatchedCall& call = matched[attendees[index].member][attendees[index].call];
        const double lead_us = arrivals_us[last] - arrivals_us[index];
        call.role = index == last ? Role::last : lead_us > call.duration_us ? Role::early : Role::waiter;
        call.wait_us = call.role == Role::waiter ? static_cast<float>(lead_us) : 0;
        call.meeting = meeting;
        call.partner = index == last ? static_cast<int32_t>(attendees.size() - 1)
                                     : members_[attendees[last].member].rank;
        call.lacks_member = attendees.size() < full_attendance;
      }
    }
    return matched;
  }

  std::vector<ClockEdge> edges;

 private:
  [[nodiscard]] const Call& call_of(const Attendee& attendee) const {
    return members_[attendee.member].calls[attendee.call];
  }

  /// 0, which needs no clock, unless the ends are plainly apart, as in a broadcast or an eager send.
  [[nodiscard]] double lateness_of_end_us(const Attendee& attendee, const Attendee& first) const {
    constexpr double least_apart_us = 500;
    const auto& line = lines_[attendee.member];
    if (first.member != 0 || !line) return 0;
    const double first_end_us = call_of(first).end_us();
    const double lateness_us = call_of(attendee).end_us() - first_end_us - line->offset_at(first_end_us);
    return std::abs(lateness_us) > least_apart_us + 6 * line->deviation_us ? lateness_us : 0;
  }

  const std::vector<MemberCalls>& members_;
  const Meetings& meetings_;
  std::vector<std::optional<ClockLine>> lines_;  // Against the first member.
};

class GroupMatcher {
 public:
  GroupMatcher(std::string_view name, uint32_t number, const Job& job)
      : job_(job),
        declared_(job.declared(name)),
        group_hash_(short_text::hash(name)),
        next_channel_(uint64_t{number} << 32U) {}

  void match_collectives(const std::vector<MemberCalls>& members) {
    if (members.empty()) return;
    const size_t declared_count = declared_ != nullptr ? static_cast<size_t>(declared_->members.size()) : 0;
    if (declared_count == 1) return;  // Nobody to wait for: such a call is work like any other.
    // An undeclared group may have had any missing rank in it.
    const size_t unseen = declared_count == 0 && job_.found.size() < job_.world_size ? 1 : 0;
    add_channel(members, collective_meetings(members), std::max(declared_count, members.size() + unseen));
  }

  /// A group does not say who sent to whom, so neighbours along each pipeline are tried.
  void match_transfers(std::vector<MemberCalls> members) {
    std::map<Rank, MemberCalls*> by_rank;
    for (MemberCalls& member : members) {
      fuse_twins(member.calls);
      by_rank[member.rank] = &member;
    }
    std::vector<Rank> ranks = declared_ != nullptr ? declared_->members.to_vector() : std::vector<Rank>();
    for (const MemberCalls& member : members) ranks.push_back(member.rank);
    const RankSet all(std::move(ranks));
    const bool spans_pipelines =
        job_.layout && job_.layout->pipeline > 1 && all.size() > job_.layout->pipeline;
    std::map<Rank, std::vector<MemberCalls*>> chains;
    for (const Rank rank : all.to_vector()) {
      chains[spans_pipelines ? rank % job_.layout->ranks_per_stage() : 0].push_back(by_rank[rank]);
    }
    // Among equals a rank's partner need not be its neighbour, and a wrong pair would blame a wrong rank.
    if (declared_ != nullptr && declared_->role == world_role) chains.clear();
    for (const auto& [first, chain] : chains) match_chain(chain);
    for (const MemberCalls& member : members) {
      if (!member.calls.empty()) add_channel({member}, {}, 2);
    }
  }

  MatchedGroup result;

 private:
  /// From the ends inwards, since an end has one neighbour; then across, as an interleaved pipeline does.
  void match_chain(const std::vector<MemberCalls*>& chain) {
    size_t front = 0;
    for (; front + 1 < chain.size() && chain[front] != nullptr && chain[front + 1] != nullptr; ++front) {
      pair_up(*chain[front], *chain[front + 1], chain.size() == 2);
    }
    for (size_t back = chain.size() - 1; back > front && chain[back] != nullptr && chain[back - 1] != nullptr;
         --back) {
      pair_up(*chain[back], *chain[back - 1], false);
    }
    if (chain.size() > 2 && front + 1 == chain.size()) pair_up(*chain.front(), *chain.back(), false);
  }

  /// Takes the calls that pair out of both members.
  void pair_up(MemberCalls& left, MemberCalls& right, bool are_alone) {
    const CallPairs pairs = pair_calls(left.calls, right.calls, are_alone);
    if (pairs.empty()) return;
    std::vector<MemberCalls> paired{{left.rank, {}}, {right.rank, {}}};
    Meetings meetings;
    for (const auto& [own, theirs] : pairs) {
      const auto index = static_cast<uint32_t>(meetings.size());
      paired[0].calls.push_back(std::exchange(left.calls[own], {}));
      paired[1].calls.push_back(std::exchange(right.calls[theirs], {}));
      meetings.attendees.insert(meetings.attendees.end(), {{0, index}, {1, index}});
      meetings.close();
    }
    for (MemberCalls* member : {&left, &right})
      std::erase_if(member->calls, [](const Call& call) { return call.traits == 0; });
    add_channel(paired, meetings, 2);
  }

  void add_channel(const std::vector<MemberCalls>& members, const Meetings& meetings,
                   size_t full_attendance) {
    std::vector<Rank> ranks(members.size());
    std::transform(members.begin(), members.end(), ranks.begin(),
                   [](const MemberCalls& member) { return member.rank; });
    const Channel channel{next_channel_++, group_hash_, !members.front().calls.front().is_point_to_point(),
                          RankSet(ranks)};
    const ChannelSplit splitter(members, meetings);
    auto rank = ranks.begin();
    for (auto& calls : splitter.split(full_attendance))
      result.calls.push_back({*rank++, channel, std::move(calls)});
    result.clock_edges.insert(result.clock_edges.end(), splitter.edges.begin(), splitter.edges.end());
  }

  const Job& job_;
  const Group* declared_;
  uint32_t group_hash_;
  uint64_t next_channel_;
};

}  // namespace

MatchedGroup match_group(std::string_view name, uint32_t number, std::vector<MemberCalls> members,
                         const Job& job) {
  std::vector<MemberCalls> transfers;
  for (MemberCalls& member : members) {
    std::vector<Call>& calls = member.calls;
    const auto by_start = [](const Call& a, const Call& b) { return a.start_us < b.start_us; };
    if (!std::is_sorted(calls.begin(), calls.end(), by_start))
      std::stable_sort(calls.begin(), calls.end(), by_start);
    const auto rest = std::stable_partition(calls.begin(), calls.end(),
                                            [](auto& call) { return !call.is_point_to_point(); });
    if (rest != calls.end()) transfers.push_back({member.rank, {rest, calls.end()}});
    calls.erase(rest, calls.end());
  }
  std::erase_if(members, [](const MemberCalls& member) { return member.calls.empty(); });
  GroupMatcher matcher(name, number, job);
  matcher.match_collectives(members);
  if (!transfers.empty()) matcher.match_transfers(std::move(transfers));
  return std::move(matcher.result);
}

}  // namespace rankfold::diagnosis
