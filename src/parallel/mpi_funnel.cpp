#include "parallel/mpi_funnel.hpp"

#include <atomic>
#include <climits>

#include "parallel/outbox.hpp"

namespace rankfold::mpi {
namespace {

using namespace std::chrono_literals;

/// While nobody is held up. Each waking takes the core from a working thread, and its cache too.
constexpr auto idle_poll_interval = 10ms;

bool is_ready(const std::future<void>& worker) { return worker.wait_for(0us) == std::future_status::ready; }

/// Returns the sender, if a message had arrived.
std::optional<int> try_receive(MPI_Comm all, Tag tag, Bytes& message) {
  int has_arrived = 0;
  MPI_Status status;
  // A probe drives the transport only after it has looked, so the second sees more.
  for (int attempt = 0; attempt < 2 && has_arrived == 0; ++attempt)
    MPI_Iprobe(MPI_ANY_SOURCE, tag, all, &has_arrived, &status);
  if (has_arrived == 0) return std::nullopt;
  int size_bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &size_bytes);
  message.resize(static_cast<size_t>(size_bytes));
  Requests requests(all);
  MPI_Irecv(message.data(), size_bytes, MPI_BYTE, status.MPI_SOURCE, tag, all, requests.add());
  requests.wait();
  return status.MPI_SOURCE;
}

/// Keeps messages until they are taken. Sends are synchronous, so nobody buffers what it has not asked for.
class InFlight {
 public:
  explicit InFlight(MPI_Comm all) : all_(all) {}

  void send(Bytes message, int process, Tag tag) {
    if (message.size() > INT_MAX) throw std::length_error("a message is over 2 GiB");
    auto& [bytes, request] = messages_.emplace_back(std::move(message), MPI_REQUEST_NULL);
    MPI_Issend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, process, tag, all_, &request);
  }

  /// Also moves them along.
  size_t count() {
    for (int done = 1; done != 0 && !messages_.empty();) {
      MPI_Test(&messages_.front().second, &done, MPI_STATUS_IGNORE);
      if (done != 0) messages_.pop_front();
    }
    return messages_.size();
  }

 private:
  MPI_Comm all_;
  std::deque<std::pair<Bytes, MPI_Request>> messages_;
};

/// A process's one open question, between the thread that asks and the one that talks MPI.
class OpenQuestion {
 public:
  std::future<Bytes> ask(Bytes question) {
    const std::lock_guard lock(mutex_);
    unsent_ = std::move(question);
    return answer_.emplace().get_future();
  }

  void move_along(MPI_Comm all, InFlight& in_flight) {
    const std::lock_guard lock(mutex_);
    if (unsent_) in_flight.send(*std::exchange(unsent_, std::nullopt), 0, question_tag);
    if (Bytes answer; answer_ && try_receive(all, answer_tag, answer)) {
      answer_->set_value(std::move(answer));
      answer_.reset();
    }
  }

 private:
  std::mutex mutex_;
  std::optional<Bytes> unsent_;
  std::optional<std::promise<Bytes>> answer_;
};

}  // namespace

// An empty message says that its sender has finished.
uint64_t collect(MPI_Comm all, FunctionRef<void(Post, Ask)> work, FunctionRef<void(Bytes&)> receive,
                 Answer answer) {
  std::atomic<bool> has_failed = false;
  std::future<void> worker = std::async(std::launch::async, [&] {
    work(
        [&](Bytes message) {
          if (has_failed) throw std::runtime_error("the run has failed");
          receive(message);
        },
        [&](const Bytes& question) { return answered_at_once(answer(question)); });
  });
  uint64_t received_bytes = 0;
  try {
    int senders = 0;
    MPI_Comm_size(all, &senders);
    --senders;
    InFlight answers(all);
    for (Bytes message; answers.count() > 0 || senders > 0;) {
      if (worker.valid() && is_ready(worker)) worker.get();
      while (const auto asker = try_receive(all, question_tag, message))
        answers.send(answer(message), *asker, answer_tag);
      if (!try_receive(all, funnel_tag, message)) {
        if (worker.valid()) {
          worker.wait_for(idle_poll_interval);
        } else {
          std::this_thread::sleep_for(poll_interval);
        }
      } else if (message.empty()) {
        --senders;
      } else {
        received_bytes += message.size();
        receive(message);
      }
    }
  } catch (...) {
    has_failed = true;
    throw;
  }
  if (worker.valid()) worker.get();
  return received_bytes;
}

void deliver(MPI_Comm all, FunctionRef<void(Post, Ask)> work) {
  constexpr size_t most_in_flight = 64;
  Outbox outbox;
  OpenQuestion question;
  std::future<void> worker = std::async(std::launch::async, [&] {
    work(
        [&](Bytes message) {
          if (message.size() > INT_MAX) throw std::length_error("a message is over 2 GiB");
          outbox.push(std::move(message));
        },
        [&](Bytes text) { return question.ask(std::move(text)); });
  });
  InFlight in_flight(all);
  for (bool has_finished = false; in_flight.count() > 0 || !has_finished;) {
    question.move_along(all, in_flight);
    if (has_finished || in_flight.count() >= most_in_flight) {
      std::this_thread::sleep_for(poll_interval);
      continue;
    }
    const bool was_ready = is_ready(worker);
    std::optional<Bytes> message = outbox.pop();
    if (!message && !was_ready) {
      worker.wait_for(idle_poll_interval);
      continue;
    }
    if (!message) worker.get();
    has_finished = !message;
    in_flight.send(std::move(message).value_or(Bytes()), 0, funnel_tag);
  }
}

}  // namespace rankfold::mpi
