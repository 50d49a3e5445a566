#pragma once

#include <map>

#include "graph/rank_exchange.hpp"
#include "graph/replay_message.hpp"

namespace rankfold::graph {

/// Speaks for one cluster's guests at large meetings. Their host then hears from each cluster and not from
/// each rank, and so keeps no other thread or process waiting.
class alignas(64) MeetingDeputy {
 public:
  void serve(RankExchange<ReplayMessage>::Mailbox& mailbox) {
    mailbox_ = &mailbox;
    mailbox.when_idle = [this] { report(); };
  }

  /// Of a guest that waits for its release.
  void admit(const ReplayMessage& arrival) {
    if (const Key key{arrival.channel, arrival.meeting}; last_ == nullptr || last_->first != key)
      last_ = &*parties_.try_emplace(key).first;
    Party& party = last_->second;
    if (party.unreported_count++ == 0) {
      party.arrivals = arrival;
      unreported_.push_back(&party);
    }
    party.arrivals.join(arrival);
    party.waiting.emplace_back(arrival.from, arrival.node);
  }

  /// Each report gets a release. The first frees all, since the host has then heard of all.
  void pass_on(ReplayMessage release) {
    const auto party = parties_.extract({release.channel, release.meeting});
    if (!party) return;
    last_ = nullptr;
    for (const Waiter& waiter : party.mapped().waiting) {
      std::tie(release.to, release.released_node) = waiter;
      mailbox_->send(release);
    }
  }

 private:
  using Key = std::pair<uint64_t, uint32_t>;  // A channel and its meeting.
  struct Party {
    ReplayMessage arrivals{};  // Those that are not reported yet, as one.
    uint32_t unreported_count = 0;
    std::vector<Waiter> waiting;
  };

  void report() {
    for (Party* party : unreported_) {
      party->arrivals.arrival_count = std::exchange(party->unreported_count, 0);
      party->arrivals.released_node = ReplayMessage::deputys_nodes;
      mailbox_->send(party->arrivals);
    }
    unreported_.clear();
  }

  RankExchange<ReplayMessage>::Mailbox* mailbox_ = nullptr;
  std::map<Key, Party> parties_;
  std::pair<const Key, Party>* last_ = nullptr;
  std::vector<Party*> unreported_;
};

}  // namespace rankfold::graph
