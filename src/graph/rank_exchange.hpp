#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "graph/rank_graph.hpp"
#include "parallel/communicator.hpp"
#include "support/prefetch.hpp"
#include "support/workers.hpp"

namespace rankfold::graph {

/// Carries messages between ranks. Each cluster of ranks goes as far as it can alone, in one thread; then
/// clusters hand each other what they have, and when a process has nothing left to do, processes do. Ranks
/// that meet often are in one cluster, so these rounds are few. `Message` is trivially copyable and has the
/// member `Rank to`.
template <class Message>
class RankExchange {
  struct Queued {
    const Message* message;
    uint32_t earlier;  // The place of the one before it to the same rank.
  };

 public:
  /// Where the ranks of one cluster send.
  class alignas(64) Mailbox {
   public:
    void send(const Message& message) {
      (*cluster_of_)[message.to] == cluster_ ? arrived_.push_back(message) : leave(message);
    }

    /// For one that sets many ranks going. If ours went first, the other clusters would stand idle.
    void send_in_next_round(const Message& message) {
      is_alone_ ? arrived_.push_back(message) : leave(message);
    }
    /// Asks for advance() once what has been sent is delivered, so that a rank need not run far ahead.
    void pause(Rank rank) { paused_.push_back(rank); }

    /// Called whenever the cluster has delivered all that it has. It may send more.
    std::function<void()> when_idle;

   private:
    friend class RankExchange;

    /// Messages that follow each other to one cluster, or to other processes. They are handed over as one.
    struct Parcel {
      int32_t cluster;
      uint32_t count;
    };

    void leave(const Message& message) {
      const int32_t cluster = (*cluster_of_)[message.to];
      if (parcels_.empty() || parcels_.back().cluster != cluster) parcels_.push_back({cluster, 0});
      ++parcels_.back().count;
      leaving_.push_back(message);
    }
    [[nodiscard]] bool has_mail() const { return !arrived_.empty() || !handed_.empty(); }

    const std::vector<int32_t>* cluster_of_ = nullptr;
    int32_t cluster_ = 0;
    std::vector<Message> arrived_;
    std::vector<std::span<const Message>> handed_;  // They stay with their sender until they are delivered.
    std::vector<Message> leaving_;
    std::vector<Parcel> parcels_;
    std::vector<Message> left_;
    std::vector<Message> wave_;
    std::vector<Queued> queue_;
    std::vector<int32_t> receivers_;
    std::vector<Rank> paused_;
    bool is_alone_ = false;
    bool is_listed_ = false;  // In `with_pauses_`.
  };

  RankExchange(const JobGraph& graph, Communicator& processes, const Workers& workers)
      : graph_(graph),
        processes_(processes),
        workers_(workers),
        mailboxes_(graph.clusters.size()),
        outgoing_(static_cast<size_t>(processes.count())) {
    for (int32_t cluster = 0; cluster < std::ssize(mailboxes_); ++cluster) {
      mailboxes_[cluster].cluster_of_ = &graph.cluster_of;
      mailboxes_[cluster].cluster_ = cluster;
      mailboxes_[cluster].is_alone_ = mailboxes_.size() == 1 && processes.count() == 1;
    }
  }

  Mailbox& mailbox_of_cluster(size_t cluster) { return mailboxes_[cluster]; }
  Mailbox& mailbox_of(Rank rank) { return mailboxes_[graph_.cluster_of[rank]]; }

  /// Collective. `ranks` stand for this process's graphs, and have advance(), is_blocked(), unblock(), and
  /// receive(message), of which a series begins with expect_turn() and ends with go_on(). Wrong matches can
  /// leave ranks waiting for each other in a ring; only when nothing else can move anywhere are they
  /// unblocked, so the outcome depends on neither processes nor threads.
  void run(auto& ranks) {
    move_all(ranks, [](auto& rank) { rank.advance(); });
    while (true) {
      while (!busy_.empty()) deliver_in(std::exchange(busy_, {}), ranks);
      if (resume(ranks)) continue;
      if (processes_.is_true_anywhere(std::exchange(has_sent_, false))) {
        send_round();
      } else if (processes_.is_true_anywhere(std::any_of(
                     ranks.begin(), ranks.end(), [](const auto& rank) { return rank.is_blocked(); }))) {
        move_all(ranks, [](auto& rank) { rank.unblock(); });
      } else {
        return;
      }
    }
  }

 private:
  void move_all(auto& ranks, const auto& move) {
    workers_.for_each(mailboxes_.size(), [&](size_t cluster) {
      for (const int32_t index : graph_.clusters[cluster]) move(ranks[index]);
    });
    std::vector<int32_t> all(mailboxes_.size());
    std::iota(all.begin(), all.end(), 0);
    deliver_in(all, ranks);
  }

  /// False if no rank had paused.
  bool resume(auto& ranks) {
    const std::vector<int32_t> clusters = std::exchange(with_pauses_, {});
    if (clusters.empty()) return false;
    workers_.for_each(clusters.size(), [&](size_t place) {
      Mailbox& mailbox = mailboxes_[clusters[place]];
      mailbox.is_listed_ = false;
      for (const Rank rank : std::exchange(mailbox.paused_, {})) ranks[graph_.index_of[rank]].advance();
    });
    deliver_in(clusters, ranks);
    return true;
  }

  /// Each rank gets all its messages at once, since fetching a rank from memory costs more than playing one.
  void deliver_wave(Mailbox& mailbox, auto& ranks) {
    mailbox.wave_.swap(mailbox.arrived_);
    mailbox.arrived_.clear();
    mailbox.queue_.clear();
    mailbox.receivers_.clear();
    mailbox.handed_.push_back(mailbox.wave_);
    for (const std::span<const Message> messages : mailbox.handed_) {
      for (const Message& message : messages) {
        const int32_t index = graph_.index_of[message.to];
        if (last_messages_[index] == no_message) mailbox.receivers_.push_back(index);
        const auto place = static_cast<uint32_t>(mailbox.queue_.size());
        Queued& queued = mailbox.queue_.emplace_back();
        queued.message = &message;
        queued.earlier = std::exchange(last_messages_[index], place);
      }
    }
    mailbox.handed_.clear();
    const std::span<const int32_t> receivers = mailbox.receivers_;
    for (size_t turn = 0; turn < receivers.size(); ++turn) {
      const int32_t index = receivers[turn];
      if (turn + 2 < receivers.size()) {
        prefetch(std::span(&ranks[receivers[turn + 2]], 1));
        prefetch(std::as_bytes(std::span(&graph_.own[receivers[turn + 2]], 1)).first(replayed_graph_bytes));
        prefetch(std::span(mailbox.queue_[last_messages_[receivers[turn + 2]]].message, 1));
        ranks[receivers[turn + 1]].expect_turn();
      }
      for (uint32_t place = std::exchange(last_messages_[index], no_message); place != no_message;
           place = mailbox.queue_[place].earlier)
        ranks[index].receive(*mailbox.queue_[place].message);
      ranks[index].go_on();
    }
  }

  void deliver_in(const std::vector<int32_t>& clusters, auto& ranks) {
    const auto deliver = [&](size_t place) {
      Mailbox& mailbox = mailboxes_[clusters[place]];
      do {
        while (mailbox.has_mail()) deliver_wave(mailbox, ranks);
        if (mailbox.when_idle) mailbox.when_idle();
      } while (mailbox.has_mail());
    };
    clusters.size() == 1 ? deliver(0) : workers_.for_each(clusters.size(), deliver);
    for (const int32_t cluster : clusters) {
      Mailbox& mailbox = mailboxes_[cluster];
      hand_over(mailbox);
      if (!mailbox.paused_.empty() && !std::exchange(mailbox.is_listed_, true))
        with_pauses_.push_back(cluster);
    }
  }

  Mailbox& woken(int32_t cluster) {
    if (!mailboxes_[cluster].has_mail()) busy_.push_back(cluster);
    return mailboxes_[cluster];
  }

  /// What this mailbox handed over the last time has been delivered in the round since.
  void hand_over(Mailbox& mailbox) {
    mailbox.left_.swap(mailbox.leaving_);
    mailbox.leaving_.clear();
    std::span<const Message> rest = mailbox.left_;
    for (const auto& [cluster, count] : mailbox.parcels_) {
      if (cluster >= 0) woken(cluster).handed_.push_back(rest.first(count));
      for (const Message& message : rest.first(cluster < 0 ? count : 0))
        wire::write(outgoing_[graph_.process_of[message.to]], message);
      has_sent_ = has_sent_ || cluster < 0;
      rest = rest.subspan(count);
    }
    mailbox.parcels_.clear();
  }

  void send_round() {
    for (const Bytes& messages :
         processes_.exchange(std::exchange(outgoing_, std::vector<Bytes>(outgoing_.size())))) {
      for (std::string_view rest = messages; !rest.empty();) {
        const auto message = wire::read<Message>(rest);
        woken(graph_.cluster_of[message.to]).arrived_.push_back(message);
      }
    }
  }

  static constexpr size_t replayed_graph_bytes = 192;  // Its first members.
  static constexpr uint32_t no_message = UINT32_MAX;

  const JobGraph& graph_;
  std::vector<uint32_t> last_messages_ =
      std::vector<uint32_t>(graph_.own.size(), no_message);  // In a wave, by rank.
  Communicator& processes_;
  const Workers& workers_;
  std::vector<Mailbox> mailboxes_;
  std::vector<int32_t> busy_;  // The clusters at which something has arrived.
  std::vector<int32_t> with_pauses_;
  std::vector<Bytes> outgoing_;
  bool has_sent_ = false;
};

}  // namespace rankfold::graph
