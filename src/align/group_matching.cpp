#include "align/group_matching.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "align/any_source.hpp"
#include "align/channel_split.hpp"
#include "align/coinciding_ends.hpp"
#include "align/lost_calls.hpp"
#include "support/short_text.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

MeetingKey key_of(const Call& call) {
  const Label trust = call.has(Call::has_sequence) ? Label::sequence
                      : call.has(Call::has_name)   ? Label::name
                                                   : Label::none;
  return {call.step, call.series, call.label, trust};
}

bool make_the_same_calls(const std::vector<MemberCalls>& members, const Workers& workers) {
  const std::vector<Call>& first = members.front().calls;
  std::atomic<bool> are_same = true;
  workers.for_each_of_many(members.size(), [&](size_t member) {
    const std::vector<Call>& own = members[member].calls;
    if (are_same && !std::equal(first.begin(), first.end(), own.begin(), own.end(),
                                [](const Call& a, const Call& b) { return key_of(a).is_like(key_of(b)); }))
      are_same = false;
  });
  return are_same;
}

/// Gives each of one member's meetings the same call of every member.
Meetings attended_by_all(const Meetings& of_one, size_t member_count, const Workers& workers) {
  Meetings all;
  all.attendees.resize(of_one.size() * member_count);
  for (size_t meeting = 1; meeting <= of_one.size(); ++meeting) all.starts.push_back(meeting * member_count);
  const size_t meetings_in_a_task = 1 + 16384 / member_count;
  workers.for_each_of_many(1 + of_one.size() / meetings_in_a_task, [&](size_t task) {
    const size_t end = std::min(of_one.size(), (task + 1) * meetings_in_a_task);
    for (size_t meeting = task * meetings_in_a_task; meeting < end; ++meeting) {
      for (uint32_t member = 0; member < member_count; ++member)
        all.attendees[meeting * member_count + member] = {member, of_one.attendees[meeting].call};
    }
  });
  return all;
}

Meetings collective_meetings(const std::vector<MemberCalls>& members, const RankClocks& clocks,
                             const Workers& workers) {
  const bool are_alike = make_the_same_calls(members, workers);
  MeetingFinder finder;
  for (uint32_t member = 0; member < (are_alike ? 1 : members.size()); ++member) {
    const std::vector<Call>& calls = members[member].calls;
    for (uint32_t index = 0; index < calls.size(); ++index) finder.add({member, index}, key_of(calls[index]));
  }
  if (are_alike) return attended_by_all(finder.find(), members.size(), workers);
  const Call& first = members.front().calls.front();
  if (!first.is_mpi() || first.has(Call::is_bare_kernel) || clocks.empty()) return finder.find();
  return finder.find(
      [&](auto series, Meetings& meetings) { meet_despite_losses(series, members, clocks, meetings); });
}

class GroupMatcher {
 public:
  GroupMatcher(std::string_view name, uint32_t number, const RunContext& run, const RankClocks& job_clocks)
      : job_(run.job),
        workers_(run.workers),
        job_clocks_(job_clocks),
        declared_(job_.declared(group_in_key(name))),
        group_hash_(short_text::hash(group_in_key(name))),
        holds_mpi_transfers_(group_in_key(name) != name),
        next_channel_(uint64_t{number} << 32U) {}

  void match_collectives(std::vector<MemberCalls> members) {
    if (members.empty()) return;
    if (members.front().calls.front().has(Call::is_bare_kernel)) {
      for (const auto& part : split_by_coinciding_ends(std::move(members))) match_in_one_group(part);
    } else {
      match_in_one_group(members);
    }
  }

  /// What the trace states comes first.
  void match_transfers(std::vector<MemberCalls> members) {
    if (holds_mpi_transfers_)
      name_unstated_senders(members, job_clocks_, job_.found.size() == job_.world_size);
    if (!holds_mpi_transfers_) name_exchange_partners(members, job_clocks_);
    match_by_stated_peers(members);
    if (!holds_mpi_transfers_) match_neighbours(members);
    const size_t full_attendance = job_.found.size() < job_.world_size ? 2 : 1;
    for (const MemberCalls& member : members) {
      if (!member.calls.empty()) add_channel({member}, {}, full_attendance);
    }
  }

  MatchedGroup result;

 private:
  void match_in_one_group(const std::vector<MemberCalls>& members) {
    const size_t declared_count = declared_ != nullptr ? static_cast<size_t>(declared_->members.size()) : 0;
    if (declared_count == 1) return;  // Nobody to wait for: such a call is work like any other.
    // An undeclared group may have had any missing rank in it.
    const size_t unseen = declared_count == 0 && job_.found.size() < job_.world_size ? 1 : 0;
    add_channel(members, collective_meetings(members, job_clocks_, workers_),
                std::max(declared_count, members.size() + unseen));
  }

  void match_by_stated_peers(std::vector<MemberCalls>& members) {
    std::map<int32_t, size_t> by_address;
    for (size_t member = 0; member < members.size(); ++member) by_address[members[member].address] = member;
    // For each pair of members, the indexes of each one's calls to the other.
    std::map<std::pair<size_t, size_t>, std::array<std::vector<uint32_t>, 2>> calls_by_pair;
    for (size_t member = 0; member < members.size(); ++member) {
      const std::vector<Call>& calls = members[member].calls;
      for (uint32_t index = 0; index < calls.size(); ++index) {
        const auto peer =
            calls[index].has(Call::has_peer) ? by_address.find(calls[index].series) : by_address.end();
        if (peer == by_address.end() || peer->second == member) continue;
        calls_by_pair[std::minmax(member, peer->second)].at(member < peer->second ? 0 : 1).push_back(index);
      }
    }
    for (const auto& [pair, indexes] : calls_by_pair) {
      MemberCalls& left = members[pair.first];
      MemberCalls& right = members[pair.second];
      std::vector<MemberCalls> paired(2);
      const double time_us = indexes[0].empty() ? 0 : left.calls[indexes[0].front()].start_us;
      const double lead_us = clock_in(job_clocks_, right.rank).line.offset_at(time_us) -
                             clock_in(job_clocks_, left.rank).line.offset_at(time_us);
      move_pairs(left, right,
                 pair_by_order(left.calls, indexes[0], right.calls, indexes[1],
                               job_clocks_.empty() ? unknown : lead_us),
                 paired);
      add_pairs(paired);
    }
    for (MemberCalls& member : members) remove_taken(member);
  }

  /// Where nothing says who sent to whom, neighbours along each pipeline are tried.
  void match_neighbours(std::vector<MemberCalls>& members) {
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
  }

  /// From the ends inwards, since an end has one neighbour; then across, as an interleaved pipeline does.
  void match_chain(const std::vector<MemberCalls*>& chain) {
    std::vector<std::pair<MemberCalls*, MemberCalls*>> links;
    size_t front = 0;
    for (; front + 1 < chain.size() && chain[front] != nullptr && chain[front + 1] != nullptr; ++front)
      links.emplace_back(chain[front], chain[front + 1]);
    for (size_t back = chain.size() - 1; back > front && chain[back] != nullptr && chain[back - 1] != nullptr;
         --back)
      links.emplace_back(chain[back], chain[back - 1]);
    if (chain.size() > 2 && front + 1 == chain.size()) links.emplace_back(chain.front(), chain.back());
    // Close ends first, or a link would take calls that end near its own but belong to the next.
    std::vector<std::vector<MemberCalls>> paired(links.size(), std::vector<MemberCalls>(2));
    for (const double tolerance : {0.003, 0.1}) {
      for (size_t link = 0; link < links.size(); ++link) {
        auto& [left, right] = links[link];
        move_pairs(*left, *right, pair_calls(*left, *right, chain.size() == 2, tolerance), paired[link]);
        remove_taken(*left);
        remove_taken(*right);
      }
    }
    for (std::vector<MemberCalls>& link : paired) add_pairs(link);
  }

  static void remove_taken(MemberCalls& member) {
    std::erase_if(member.calls, [](const Call& call) { return call.traits == 0; });
  }

  /// Leaves blank calls in their places.
  static void move_pairs(MemberCalls& left, MemberCalls& right, const CallPairs& pairs,
                         std::vector<MemberCalls>& paired) {
    paired[0].rank = left.rank;
    paired[1].rank = right.rank;
    for (const auto& [own, theirs] : pairs) {
      paired[0].calls.push_back(std::exchange(left.calls[own], {}));
      paired[1].calls.push_back(std::exchange(right.calls[theirs], {}));
    }
  }

  /// Of two members, whose calls meet one by one.
  void add_pairs(const std::vector<MemberCalls>& paired) {
    if (paired[0].calls.empty()) return;
    std::vector<uint32_t> order(paired[0].calls.size());
    std::iota(order.begin(), order.end(), 0);
    sort_by(order, [&](uint32_t own) { return paired[0].calls[own].start_us; });
    Meetings meetings;
    for (const uint32_t index : order) {
      meetings.attendees.insert(meetings.attendees.end(), {{0, index}, {1, index}});
      meetings.close();
    }
    add_channel(paired, meetings, 2);
  }

  void add_channel(const std::vector<MemberCalls>& members, const Meetings& meetings,
                   size_t full_attendance) {
    std::vector<Rank> ranks(members.size());
    std::transform(members.begin(), members.end(), ranks.begin(),
                   [](const MemberCalls& member) { return member.rank; });
    const Channel channel{next_channel_++, group_hash_, !members.front().calls.front().is_point_to_point(),
                          RankSet(ranks)};
    const ChannelSplit splitter(members, meetings, job_clocks_, workers_);
    auto matched = splitter.split(full_attendance);
    append(result.transfers, splitter.transfers(channel, matched));
    auto rank = ranks.begin();
    for (auto& calls : matched) result.calls.push_back({*rank++, channel, std::move(calls)});
    result.clock_edges.insert(result.clock_edges.end(), splitter.edges.begin(), splitter.edges.end());
  }

  const Job& job_;
  const Workers& workers_;
  const RankClocks& job_clocks_;
  const Group* declared_;
  uint32_t group_hash_;
  bool holds_mpi_transfers_;
  uint64_t next_channel_;
};

}  // namespace

MatchedGroup match_group(const Shuffle::Bucket& group, const RunContext& run, const RankClocks& job_clocks) {
  std::vector<MemberCalls> members(group.records.size());
  std::vector<MemberCalls> transfers(members.size());
  run.workers.for_each_of_many(members.size(), [&](size_t index) {
    MemberCalls& member = members[index] = unpack<MemberCalls>(group.records[index].bytes.read());
    std::vector<Call>& calls = member.calls;
    sort_by(calls, &Call::start_us);
    const auto rest = std::stable_partition(calls.begin(), calls.end(),
                                            [](auto& call) { return !call.is_point_to_point(); });
    transfers[index] = {member.rank, member.address, {rest, calls.end()}};
    calls.erase(rest, calls.end());
  });
  for (std::vector<MemberCalls>* list : {&members, &transfers})
    std::erase_if(*list, [](const MemberCalls& member) { return member.calls.empty(); });
  GroupMatcher matcher(group.key, static_cast<uint32_t>(group.position), run, job_clocks);
  matcher.match_collectives(std::move(members));
  if (!transfers.empty()) matcher.match_transfers(std::move(transfers));
  return std::move(matcher.result);
}

}  // namespace rankfold
