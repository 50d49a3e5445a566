#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "support/wire.hpp"

// MPI's default error handler ends the job, which is all that we could do, so no status is checked.
namespace rankfold::mpi {

enum Tag : int { piece_tag = 1, funnel_tag, question_tag, answer_tag, even_size_tag, odd_size_tag };

constexpr size_t piece_bytes = size_t{1} << 30;  // Counts are ints.
constexpr auto poll_interval = std::chrono::microseconds(500);

/// MPI's own waits spin, and would take a core from a process that still works.
void poll_until(const auto& is_done) {
  for (const auto start = std::chrono::steady_clock::now(); !is_done();) {
    const auto waited = std::chrono::steady_clock::now() - start;
    waited < std::chrono::milliseconds(2) ? std::this_thread::yield()
                                          : std::this_thread::sleep_for(poll_interval / 2);
  }
}

/// Requests in flight.
class Requests {
 public:
  explicit Requests(MPI_Comm all) : all_(all) {}
  MPI_Request* add() { return &requests_.emplace_back(); }

  void send(const Bytes& message, int process) {
    for (size_t done = 0; done < message.size(); done += piece_bytes) {
      MPI_Isend(message.data() + done, piece_size(message, done), MPI_BYTE, process, piece_tag, all_, add());
    }
  }

  void receive(Bytes& message, uint64_t size_bytes, int process) {
    message.resize(size_bytes);
    for (size_t done = 0; done < message.size(); done += piece_bytes) {
      MPI_Irecv(message.data() + done, piece_size(message, done), MPI_BYTE, process, piece_tag, all_, add());
    }
  }

  bool are_done() {
    int done = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  }

  void wait() {
    poll_until([&] { return are_done(); });
    requests_.clear();
  }

  static int piece_size(const Bytes& message, size_t done) {
    return static_cast<int>(std::min(piece_bytes, message.size() - done));
  }

 private:
  MPI_Comm all_;
  std::vector<MPI_Request> requests_;
};

}  // namespace rankfold::mpi
