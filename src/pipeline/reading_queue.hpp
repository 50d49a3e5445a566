#pragma once

#include <deque>
#include <mutex>

#include "parallel/communicator.hpp"
#include "parallel/dealer.hpp"
#include "pipeline/roster.hpp"
#include "readers/format.hpp"

namespace rankfold {

/// The captures that this process reads: its own share, for as long as it keeps pace, and then the ends of
/// slower processes' shares. No table depends on who reads a rank.
class ReadingQueue {
 public:
  struct Task {
    std::shared_ptr<Capture> capture;
    Verdict verdict;
  };

  /// Collective. There is a verdict for each capture.
  ReadingQueue(Captures captures, std::vector<Verdict> verdicts, const ReadOptions& options,
               Communicator& processes, int thread_count);

  /// Thread-safe. Every process must call it until it gives nothing.
  std::optional<Task> next(Ask ask);
  /// The root's, thread-safe: answers what next() asks.
  Bytes answer(const Bytes& question);

 private:
  [[nodiscard]] uint64_t weight_of(size_t index) const;
  void pick_up(Dealer::Hand hand);
  void top_up(Ask ask);
  [[nodiscard]] Task reopen(const Dealer::Lot& lot) const;

  const ReadOptions& options_;
  int process_;
  size_t thread_count_;
  uint64_t
      lead_bytes_;  // More is asked for when less than this is in hand, so that the answer comes in time.

  std::mutex mutex_;
  Captures captures_;
  std::vector<Verdict> verdicts_;
  size_t next_own_ = 0;
  size_t own_end_ = 0;
  std::deque<Dealer::Lot> taken_over_;
  uint64_t in_hand_bytes_ = 0;
  std::future<Bytes> coming_;
  bool has_last_hand_ = false;

  std::mutex dealer_mutex_;
  std::optional<Dealer> dealer_;
};

}  // namespace rankfold
