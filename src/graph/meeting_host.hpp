#pragma once

#include <memory_resource>
#include <unordered_map>

#include "graph/rank_exchange.hpp"
#include "graph/replay_message.hpp"

namespace rankfold::graph {

/// The meetings that one rank hosts.
class MeetingHost {
 public:
  MeetingHost(RankExchange<ReplayMessage>::Mailbox& mailbox, size_t channel_count,
              std::pmr::memory_resource& memory)
      : mailbox_(mailbox), few_(&memory) {
    constexpr size_t most_few = 12;
    few_.reserve(std::min(channel_count, most_few));
  }

  void expect_turn() const { prefetch_around(few_, 0, 2); }

  /// `attendance` is 0 in a guest's arrival.
  void admit(const ReplayMessage& arrival, int32_t attendance) {
    Gathering& gathering = gathering_of(arrival);
    ReplayMessage& release = gathering.release;
    if (!std::exchange(gathering.is_open, true)) release = arrival;
    release.join(arrival);
    if (arrival.wants_release) gathering.add_waiting({arrival.from, arrival.released_node});
    gathering.missing_count += attendance - static_cast<int32_t>(arrival.arrival_count);
    gathering.has_host = gathering.has_host || attendance > 0;
    if (!gathering.has_host || gathering.missing_count > 0) return;

    release.is_release = true;
    const uint32_t count = std::exchange(gathering.waiting_count, 0);
    for (uint32_t index = 0; index < count; ++index) {
      std::tie(release.to, release.released_node) = gathering.waiting_at(index);
      release.released_node == ReplayMessage::deputys_nodes ? mailbox_.send_in_next_round(release)
                                                            : mailbox_.send(release);
    }
    gathering.more_waiting.clear();
    gathering.is_open = gathering.has_host = false;
    gathering.missing_count = 0;
    if (!others_.empty()) others_.erase({arrival.channel, arrival.meeting});
  }

 private:
  struct Gathering {
    ReplayMessage release{};
    int32_t missing_count = 0;  // Negative until the host, which knows their number, has come.
    bool is_open = false;
    bool has_host = false;
    uint32_t waiting_count = 0;
    std::array<Waiter, 2> first_waiting;  // Most meetings are of two, and then no other memory is fetched.
    std::vector<Waiter> more_waiting;

    void add_waiting(Waiter waiter) {
      waiting_count < first_waiting.size() ? void(first_waiting[waiting_count] = waiter)
                                           : more_waiting.push_back(waiter);
      ++waiting_count;
    }
    [[nodiscard]] Waiter waiting_at(uint32_t index) const {
      return index < first_waiting.size() ? first_waiting[index] : more_waiting[index - first_waiting.size()];
    }
  };
  using Key = std::pair<uint64_t, uint32_t>;
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.first * 0x9e3779b97f4a7c15 + key.second; }
  };

  Gathering& gathering_of(const ReplayMessage& arrival) {
    const Key key{arrival.channel, arrival.meeting};
    Gathering* free = nullptr;
    for (Gathering& own : few_) {
      if (own.is_open && key == Key(own.release.channel, own.release.meeting)) return own;
      if (!own.is_open && free == nullptr) free = &own;
    }
    if (const auto other = others_.empty() ? others_.end() : others_.find(key); other != others_.end())
      return other->second;
    return free != nullptr ? *free : few_.size() < few_.capacity() ? few_.emplace_back() : others_[key];
  }

  RankExchange<ReplayMessage>::Mailbox& mailbox_;
  std::pmr::vector<Gathering> few_;  // Mostly they are enough.
  std::unordered_map<Key, Gathering, KeyHash> others_;
};

}  // namespace rankfold::graph
