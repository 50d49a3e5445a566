#include <algorithm>
#include <set>

#include "diagnosis/findings/finding_kind.hpp"
#include "diagnosis/findings/slow_traffic.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

/// The slow traffic that is laid to one rank, or to the links between several.
struct Blame {
  Tally total;
  graph::Edit remedy;
  std::set<std::string> transports;

  void add(const JudgedTraffic& slow) {
    total.add(slow.whole);
    transports.insert(slow.first.transport);
  }
  void mend(const JudgedTraffic& slow, Rank rank, Rank peer) {
    for (const auto& [group, tally] : slow.by_group)
      remedy.links.push_back({rank, group, std::min(1.0, tally.usual_ms / tally.time_ms), peer});
  }
};

using Blames = std::map<std::vector<Rank>, Blame>;

/// Where the profiler has timed each rank's transfers, and perhaps each link.
void blame_ranks_and_links(const SiftedTraffic& traffic, Blames& blames) {
  std::set<Rank> slow_ranks;
  std::set<Rank> sends_soundly;
  for (const JudgedTraffic& rank : traffic.slow_ranks) {
    slow_ranks.insert(rank.first.rank);
    if (rank.sender_has_sound_link) sends_soundly.insert(rank.first.rank);
  }
  std::map<Rank, std::set<Rank>> slow_peers;
  for (const JudgedTraffic& link : traffic.slow_links) {
    slow_peers[link.first.rank].insert(link.first.peer);
    slow_peers[link.first.peer].insert(link.first.rank);
  }
  // A rank is at fault if it is slow with several peers, or if it is with its only one and that one is not.
  const auto is_at_fault = [&](Rank rank) {
    const std::set<Rank>& peers = slow_peers[rank];
    return slow_ranks.contains(rank) &&
           (peers.size() != 1 || (!sends_soundly.contains(rank) && !slow_ranks.contains(*peers.begin())));
  };
  for (const JudgedTraffic& rank : traffic.slow_ranks) {
    if (!is_at_fault(rank.first.rank)) continue;
    blames[{rank.first.rank}].add(rank);
    blames[{rank.first.rank}].mend(rank, rank.first.rank, -1);
  }
  for (const JudgedTraffic& link : traffic.slow_links) {
    const auto [low, high] = std::minmax(link.first.rank, link.first.peer);
    if (is_at_fault(low) || is_at_fault(high)) continue;
    Blame& blame = blames[{low, high}];
    blame.add(link);
    blame.mend(link, low, high);
    blame.mend(link, high, low);
  }
}

/// The members of a channel all leave with its slowest link, so the fault is in what slow channels share.
void blame_channels(const Clues& clues, Blames& blames) {
  // With blind spots a transfer may hide a wait, and one like is too little to go by.
  std::vector<JudgedTraffic> slow = judge_traffic(clues.traffic.channels, Traffic::Measure::channel,
                                                  clues.has_blind_spots ? 3 : 2, *single_process());
  std::set<std::pair<Rank, std::string_view>> is_sound;  // Over that transport.
  std::map<Rank, std::vector<size_t>> channels_of;
  for (size_t index = 0; index < slow.size(); ++index) {
    for (const Rank rank : slow[index].first.members.to_vector())
      if (slow[index].is_slow) {
        channels_of[rank].push_back(index);
      } else {
        is_sound.emplace(rank, slow[index].first.transport);
      }
  }
  std::vector<std::vector<size_t>> shared;  // The slow channels of each rank, those with the most first.
  shared.reserve(channels_of.size());
  for (auto& [rank, own] : channels_of) shared.push_back(std::move(own));
  sort_items(shared, [](auto& a, auto& b) { return a.size() > b.size(); });
  for (std::vector<size_t>& own : shared) {
    std::erase_if(own, [&](size_t index) { return !std::exchange(slow[index].is_slow, false); });
    if (own.empty()) continue;
    std::vector<Rank> common = slow[own.front()].first.members.to_vector();
    std::erase_if(common, [&](Rank rank) {
      return std::any_of(own.begin(), own.end(),
                         [&](size_t i) { return !slow[i].first.members.contains(rank); });
    });
    std::vector<Rank> uncleared = common;
    std::erase_if(uncleared, [&](Rank rank) {
      return is_sound.contains({rank, slow[own.front()].first.transport});
    });
    Blame& blame = blames[common.size() <= 2 || uncleared.empty() ? common : uncleared];
    for (const size_t index : own) {
      const Traffic& channel = slow[index].first;
      blame.add(slow[index]);
      blame.mend(slow[index], channel.rank, channel.peer);
      blame.mend(slow[index], channel.peer, channel.rank);
    }
  }
}

std::vector<Suspect> find_slow_link(const Clues& clues) {
  Blames blames;
  blame_ranks_and_links(clues.traffic, blames);
  blame_channels(clues, blames);
  std::vector<Outlier> single;
  std::vector<Outlier> between;
  std::set<std::string> transports;
  for (auto& [ranks, blame] : blames) {
    const Tally& total = blame.total;
    (ranks.size() == 1 ? single : between)
        .push_back({ranks.front(),
                    total.size_mb / total.time_ms,
                    total.size_mb / total.usual_ms,
                    blame.remedy,
                    std::nullopt,
                    {ranks.begin() + 1, ranks.end()},
                    1e3 * (total.time_ms - total.usual_ms)});
    transports.merge(blame.transports);
  }
  std::vector<Suspect> suspects = suspects_from(single, clues.sites, "gb_per_s");
  for (Suspect& suspect : suspects_from(between, {}, "gb_per_s")) {
    suspect.numbers["ends"] = suspect.ranks.size();
    suspects.push_back(std::move(suspect));
  }
  for (Suspect& suspect : suspects) {
    suspect.cause = Cause::transfer;
    suspect.names["transports"] = join({transports.begin(), transports.end()}, ", ");
  }
  return suspects;
}

}  // namespace

extern const FindingKind slow_link_kind{"slow_link", find_slow_link};

}  // namespace rankfold::diagnosis
