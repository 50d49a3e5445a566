#pragma once

#include "analyses/diagnosis/timeline.hpp"
#include "parallel/communicator.hpp"

namespace rankfold::diagnosis {

/// Carries messages between the timelines of all processes. Each process goes as far as it can alone,
/// then all exchange what they have for each other, in rounds until nothing moves.
/// `Message` is trivially copyable and has the member `Rank to`.
template <class Message>
class RankExchange {
 public:
  RankExchange(Communicator& processes, const Timelines& timelines)
      : processes_(processes),
        process_of_(timelines.process_of),
        own_process_(processes.index()),
        outgoing_(static_cast<size_t>(processes.count())) {}

  void send(const Message& message) {
    const int32_t process = process_of_[message.to];
    if (process == own_process_) return local_.push_back(message);
    wire::write(outgoing_[process], message);
    has_sent_ = true;
  }

  /// Collective. Wrong matches can leave ranks waiting for each other in a ring; only when nothing
  /// else can move anywhere is `unblock` called, so the outcome does not depend on the processes.
  void run(const auto& deliver, const auto& is_anyone_blocked, const auto& unblock) {
    while (true) {
      while (!local_.empty()) {
        const Message message = local_.back();
        local_.pop_back();
        deliver(message);
      }
      if (processes_.is_true_anywhere(std::exchange(has_sent_, false))) {
        send_round();
      } else if (processes_.is_true_anywhere(is_anyone_blocked())) {
        unblock();
      } else {
        return;
      }
    }
  }

 private:
  void send_round() {
    for (const Bytes& messages :
         processes_.exchange(std::exchange(outgoing_, std::vector<Bytes>(outgoing_.size())))) {
      for (std::string_view rest = messages; !rest.empty();) local_.push_back(wire::read<Message>(rest));
    }
  }

  Communicator& processes_;
  const std::vector<int32_t>& process_of_;
  int own_process_;
  std::vector<Message> local_;
  std::vector<Bytes> outgoing_;
  bool has_sent_ = false;
};

}  // namespace rankfold::diagnosis
