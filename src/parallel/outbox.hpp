#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "support/wire.hpp"

namespace rankfold {

/// Messages on their way from the working threads to the one that talks MPI. Its bound is the
/// back-pressure that keeps a process from running ahead of the root's disk.
class Outbox {
 public:
  void push(Bytes message) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return size_bytes_ < capacity_bytes; });
    size_bytes_ += message.size();
    messages_.push_back(std::move(message));
  }

  std::optional<Bytes> pop() {
    const std::lock_guard lock(mutex_);
    if (messages_.empty()) return std::nullopt;
    Bytes message = std::move(messages_.front());
    messages_.pop_front();
    size_bytes_ -= message.size();
    changed_.notify_all();
    return message;
  }

 private:
  static constexpr size_t capacity_bytes = size_t{16} << 20;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Bytes> messages_;
  size_t size_bytes_ = 0;
};

}  // namespace rankfold
