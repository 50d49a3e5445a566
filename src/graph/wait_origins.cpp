#include "graph/wait_origins.hpp"

#include <algorithm>
#include <cmath>

#include "graph/rank_exchange.hpp"
#include "support/sorting.hpp"

namespace rankfold::graph {
namespace {

/// What a rank reports to the one that it waited for.
struct Claim {
  Rank to;
  Rank from;
  uint64_t channel;
  uint32_t meeting;
  float wait_us;
  double cost_us;     // The wait and all that it caused in turn.
  double stalled_us;  // What the waiter itself spent not working since the two last met.
};

/// The calls of one rank, by the ends of their waits.
std::vector<uint32_t> calls_by_resolution(const RankGraph& graph) {
  std::vector<std::pair<double, uint32_t>> resolutions;
  std::vector<double> tracks_us(graph.slot_count,
                                -HUGE_VAL);  // So that no rounding reorders a track's calls.
  for (uint32_t index = 0; index < graph.nodes.size() && !graph.channels.empty(); ++index) {
    const Node& node = graph.nodes[index];
    if (!node.is_call) continue;
    resolutions.emplace_back(
        std::max(tracks_us[node.track], graph.steps[node.step].start_us + node.start_us + node.wait_us),
        index);
    if (node.hold == Hold::to_end) tracks_us[node.track] = resolutions.back().first;
  }
  sort_by(resolutions, [](auto& entry) { return entry.first; });
  std::vector<uint32_t> calls(resolutions.size());
  std::transform(resolutions.begin(), resolutions.end(), calls.begin(),
                 [](auto& entry) { return entry.second; });
  return calls;
}

class BlamedRank {
 public:
  BlamedRank(const RankGraph& graph, RankExchange<Claim>::Mailbox& mailbox)
      : graph_(graph), mailbox_(mailbox) {}

  void prepare(const std::map<std::pair<Rank, StepId>, double>& stalls_us) {
    calls_ = calls_by_resolution(graph_);
    left_ = calls_.size();
    number_meetings();
    if (calls_.empty()) return;
    accounts.reserve(graph_.steps.size());
    for (const GraphStep& step : graph_.steps) {
      accounts.push_back({step.calls.step, graph_.rank});
      const auto stall = stalls_us.find({graph_.rank, step.calls.step});
      if (stall == stalls_us.end()) continue;
      uint32_t node = step.longest_gap_node;
      while (node < graph_.nodes.size() && !graph_.nodes[node].is_call) ++node;
      stalls_us_[node] = stall->second;
    }
  }

  void receive(const Claim& claim) {
    const uint32_t number = number_of(claim.channel, claim.meeting);
    ++claim_counts_[number];
    if (claim.cost_us != 0) claims_[number].push_back(claim);
  }

  void expect_turn() const {
    constexpr size_t reach = 10;
    prefetch_around(graph_.nodes.unpaged(), last_node_, reach);
    prefetch_around(calls_, left_, reach);
    prefetch_around(numbers_, 0, reach / 2);
    prefetch_around(graph_.channels, 0, reach / 2);
  }
  void go_on() {
    if (!is_paused_) advance();
  }

  void advance(bool must_move = false) {
    // Ranks that only wait would send all their claims at once, and these would pile up at the one they wait
    // for.
    constexpr size_t most_calls_in_a_turn = 128;
    is_paused_ = false;
    for (size_t count = 0; left_ > 0; --left_, must_move = false) {
      if (++count > most_calls_in_a_turn) {
        is_paused_ = true;
        return mailbox_.pause(graph_.rank);
      }
      const size_t index = left_ - 1;
      const Node& call = graph_.nodes[last_node_ = calls_[index]];
      for (; !expiries_.empty() && expiries_.rbegin()->first > index;
           expiries_.erase(std::prev(expiries_.end()))) {
        inherited_per_us_ = expiries_.size() == 1 ? 0 : inherited_per_us_ - expiries_.rbegin()->second;
      }
      if (call.role == Role::last && !settle(index, must_move)) return;
      if (call.role == Role::last || call.role == Role::unmatched) continue;
      accounts[call.step].waited_us += call.exposed_wait_us;
      const Interval own = call.exposed_wait_us > 0 ? since_last_meeting(call.partner, index) : Interval{};
      mailbox_.send({call.partner, graph_.rank, graph_.channels[call.channel].id, call.meeting, call.wait_us,
                     call.exposed_wait_us * (1 + inherited_per_us_), own.waited_us + own.unseen_us});
    }
  }

  [[nodiscard]] bool is_blocked() const { return left_ > 0; }
  void unblock() { advance(/*must_move=*/true); }

  /// Claims that came after the rank had been made to move on lead nowhere.
  void close() {
    for (auto& [meeting, claims] : claims_) {
      sort_by_sender(claims);
      for (const Claim& claim : claims) accounts.at(0).untraced_us += claim.cost_us;
    }
  }

  std::vector<WaitAccount> accounts;

 private:
  struct Interval {
    size_t first_call = 0;
    double waited_us = 0;
    double unseen_us = 0;
  };

  /// The numbers that a channel's meetings have among all of this rank's.
  struct Numbers {
    uint64_t channel = 0;
    uint32_t first = 0;
    uint32_t count = 0;
  };

  void number_meetings() {
    for (const Channel& channel : graph_.channels) numbers_.push_back({channel.id});
    for (const uint32_t node : calls_) {
      const Node& call = graph_.nodes[node];
      if (call.role == Role::last)
        numbers_[call.channel].count = std::max(numbers_[call.channel].count, call.meeting + 1);
    }
    sort_by(numbers_, [](auto& own) { return own.channel; });
    uint32_t next = 1;
    for (Numbers& own : numbers_) own.first = std::exchange(next, next + own.count);
    claim_counts_.resize(next);
  }

  /// 0 for one that this rank does not answer for.
  [[nodiscard]] uint32_t number_of(uint64_t channel, uint32_t meeting) const {
    const auto own = std::partition_point(numbers_.begin(), numbers_.end(),
                                          [&](auto& other) { return other.channel < channel; });
    return own != numbers_.end() && own->channel == channel && meeting < own->count ? own->first + meeting
                                                                                    : 0;
  }

  [[nodiscard]] const Node& call_at(size_t index) const { return graph_.nodes[calls_[index]]; }

  [[nodiscard]] double stall_before_us(size_t index) const {
    const auto stall = stalls_us_.find(calls_[index]);
    return stall == stalls_us_.end() ? 0 : stall->second;
  }

  static void sort_by_sender(std::vector<Claim>& claims) {
    sort_items(claims, [](const Claim& a, const Claim& b) {
      return std::tie(a.from, a.channel, a.meeting) < std::tie(b.from, b.channel, b.meeting);
    });
  }

  [[nodiscard]] Interval since_last_meeting(Rank other, size_t index) const {
    constexpr size_t most_requests = 64;
    Interval interval{index, 0, stall_before_us(index)};
    uint32_t apart_on = UINT32_MAX;  // A channel that `other` is not in.
    for (; interval.first_call > 0; --interval.first_call) {
      const Node& earlier = call_at(interval.first_call - 1);
      const bool is_request = earlier.is_background && !graph_.channels[earlier.channel].is_collective;
      // Requests that were posted together are one meeting.
      const bool is_twin =
          is_request && earlier.step == call_at(index).step && index - interval.first_call < most_requests;
      if (earlier.channel != apart_on && earlier.role != Role::unmatched && !is_twin) {
        if (earlier.channel == call_at(index).channel ||
            graph_.channels[earlier.channel].members.contains(other))
          break;
        apart_on = earlier.channel;
      }
      interval.waited_us += earlier.exposed_wait_us;
      interval.unseen_us += (earlier.may_hide_a_wait() && !earlier.is_background ? earlier.rest_us : 0) +
                            stall_before_us(interval.first_call - 1);
    }
    return interval;
  }

  /// Answers for a meeting to which this rank came last. False while a claim is outstanding.
  bool settle(size_t index, bool must_move) {
    const Node& call = call_at(index);
    const uint32_t number = number_of(graph_.channels[call.channel].id, call.meeting);
    if (claim_counts_[number] < call.partner && !must_move) return false;
    const auto entry = claims_.find(number);
    if (entry == claims_.end()) return true;
    sort_by_sender(entry->second);
    for (const Claim& claim : entry->second) {
      const Interval own = since_last_meeting(claim.from, index);
      const double excess_work_us =
          std::max(0.0, claim.wait_us + claim.stalled_us - own.waited_us - own.unseen_us);
      const double cost_per_us = claim.cost_us / (excess_work_us + own.waited_us + own.unseen_us);
      accounts[call.step].caused_us += cost_per_us * excess_work_us;
      accounts[call.step].untraced_us += cost_per_us * own.unseen_us;
      if (own.waited_us == 0) continue;
      inherited_per_us_ += cost_per_us;
      expiries_[own.first_call] += cost_per_us;
    }
    claims_.erase(entry);
    return true;
  }

  const RankGraph& graph_;
  RankExchange<Claim>::Mailbox& mailbox_;
  std::vector<uint32_t> calls_;           // Nodes.
  std::map<uint32_t, double> stalls_us_;  // By the call that follows each.
  size_t left_ = 0;
  uint32_t last_node_ = 0;
  bool is_paused_ = false;
  std::vector<Numbers> numbers_;                   // By channel.
  std::vector<int32_t> claim_counts_;              // By a meeting's number,
  std::map<uint32_t, std::vector<Claim>> claims_;  // as are those that cost anything.
  /// The cost that each microsecond of a wait here has caused later, and where each part of it ends.
  double inherited_per_us_ = 0;
  std::map<size_t, double> expiries_;
};

}  // namespace

std::vector<WaitAccount> trace_waits_back(const JobGraph& graph, const Edit& hidden_waits,
                                          const RunContext& run) {
  std::map<std::pair<Rank, StepId>, double> stalls_us;
  for (const Edit::Change& change : hidden_waits.changes)
    stalls_us[{change.rank, change.step}] -= change.time_us;
  RankExchange<Claim> exchange(graph, run.processes, run.workers);
  std::vector<BlamedRank> ranks;
  ranks.reserve(graph.own.size());
  for (const RankGraph& own : graph.own) ranks.emplace_back(own, exchange.mailbox_of(own.rank));
  run.workers.for_each_of_many(ranks.size(), [&](size_t index) { ranks[index].prepare(stalls_us); });
  exchange.run(ranks);
  std::vector<WaitAccount> accounts;
  for (BlamedRank& rank : ranks) {
    rank.close();
    append(accounts, std::move(rank.accounts));
  }
  return accounts;
}

}  // namespace rankfold::graph
