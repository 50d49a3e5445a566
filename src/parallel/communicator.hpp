#pragma once

#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

#include "support/collector.hpp"
#include "support/function_ref.hpp"
#include "support/wire.hpp"

namespace rankfold {

/// Takes messages for the root process. Thread-safe; blocks while the root is behind.
using Post = FunctionRef<void(Bytes message)>;
/// Puts a question to the root. Thread-safe. A process has one open at a time, and none when its work ends.
using Ask = FunctionRef<std::future<Bytes>(Bytes question)>;
using Answer = FunctionRef<Bytes(const Bytes& question)>;
inline constexpr auto no_answer = [](const Bytes& /*question*/) { return Bytes(); };

/// The processes of one run. "Process" is ours throughout; a "rank" belongs to the profiled job.
/// All but the accessors and abort() are collective, and belong to the thread that made the object.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int index() const = 0;
  [[nodiscard]] virtual int count() const = 0;
  [[nodiscard]] bool is_root() const { return index() == 0; }

  virtual Bytes broadcast(Bytes from_root) = 0;
  /// The root gets one message from each process, the others nothing.
  virtual std::vector<Bytes> gather(Bytes own) = 0;
  virtual Bytes scatter(std::vector<Bytes> from_root) = 0;
  /// One message to each process, and one from each. Empty ones do not travel.
  virtual std::vector<Bytes> exchange(std::vector<Bytes> outgoing) = 0;
  virtual bool is_true_anywhere(bool own) = 0;
  /// Every process gets the messages of all that share its host. They must be of one size.
  virtual std::vector<Bytes> share_on_host(Bytes own) = 0;

  /// Runs `work` in every process while what it posts streams to the root's `receive`, which must be
  /// thread-safe. One thread's messages arrive in order. `work` itself may use no collective.
  void funnel(FunctionRef<void(Post post)> work, FunctionRef<void(Bytes& message)> receive) {
    funnel([&](Post post, Ask /*ask*/) { work(post); }, receive, no_answer);
  }
  /// The same, where `work` may also ask what the root's thread-safe `answer` knows.
  virtual void funnel(FunctionRef<void(Post post, Ask ask)> work, FunctionRef<void(Bytes& message)> receive,
                      Answer answer) = 0;

  /// The processes that share this one's host.
  virtual std::unique_ptr<Communicator> of_this_host() = 0;

  /// In the messages of gather(), exchange() and funnel().
  [[nodiscard]] virtual uint64_t received_bytes() const { return 0; }

  /// Ends every process, after a failure that the others cannot know of. Returns only if there are none.
  virtual void abort(int exit_status) = 0;
};

/// How the root asks itself.
std::future<Bytes> answered_at_once(Bytes answer);

std::unique_ptr<Communicator> single_process();
/// Starts MPI if a launcher started several processes; otherwise single_process().
std::unique_ptr<Communicator> join_launched_processes();

/// A failure that every process throws at the same point, so that all can end in good order.
class SharedFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `step` at the root. If it throws, every process throws SharedFailure.
void on_root(Communicator& processes, FunctionRef<void()> step);

template <class T>
T broadcast(Communicator& processes, T value) {
  if (processes.count() == 1) return value;
  return unpack<T>(processes.broadcast(processes.is_root() ? pack(value) : Bytes()));
}

/// At the root, every process's value in order.
template <class T>
std::vector<T> gather(Communicator& processes, const T& value) {
  std::vector<T> values;
  for (Bytes& message : processes.gather(pack(value)))
    values.push_back(unpack<T>(std::exchange(message, {})));
  return values;
}

/// At the root, every process's items end to end.
template <class T>
std::vector<T> concatenate(Communicator& processes, std::vector<T> items) {
  if (processes.count() == 1) return items;
  // The root's own stay where they are, and each message is freed as it is read.
  std::vector<Bytes> messages =
      processes.gather(processes.is_root() ? Bytes() : pack(std::exchange(items, {})));
  size_t count = items.size();
  for (std::string_view message : messages) count += message.empty() ? 0 : wire::read<uint64_t>(message);
  items.reserve(count);
  for (Bytes& message : messages) {
    if (!message.empty()) append(items, unpack<std::vector<T>>(message));
    Bytes().swap(message);
  }
  return items;
}

/// At the root, all values joined by `add(sum, other)`, which must give the same in any order. They pass up a
/// tree, so no process takes more than a few.
template <class T>
T reduce(Communicator& processes, T value, const auto& add) {
  constexpr int64_t children = 8;
  for (int64_t stride = 1; stride < processes.count(); stride *= children) {
    std::vector<Bytes> outgoing(static_cast<size_t>(processes.count()));
    const int64_t offset = processes.index() % (stride * children);
    if (offset > 0 && offset % stride == 0)
      outgoing[processes.index() - offset] = pack(std::exchange(value, {}));
    for (const Bytes& message : processes.exchange(std::move(outgoing))) {
      if (!message.empty()) add(value, unpack<T>(message));
    }
  }
  return value;
}

template <class T>
T scatter(Communicator& processes, const std::vector<T>& from_root) {
  std::vector<Bytes> messages;
  messages.reserve(from_root.size());
  for (const T& value : from_root) messages.push_back(pack(value));
  return unpack<T>(processes.scatter(std::move(messages)));
}

}  // namespace rankfold
