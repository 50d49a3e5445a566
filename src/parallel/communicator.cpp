#include "parallel/communicator.hpp"

namespace rankfold {
namespace {

class SingleProcess final : public Communicator {
 public:
  [[nodiscard]] int index() const override { return 0; }
  [[nodiscard]] int count() const override { return 1; }

  Bytes broadcast(Bytes from_root) override { return from_root; }
  std::vector<Bytes> gather(Bytes own) override {
    std::vector<Bytes> all(1);
    all.front() = std::move(own);
    return all;
  }
  Bytes scatter(std::vector<Bytes> from_root) override { return std::move(from_root.front()); }
  std::vector<Bytes> exchange(std::vector<Bytes> outgoing) override { return outgoing; }
  bool is_true_anywhere(bool own) override { return own; }
  std::vector<Bytes> share_on_host(Bytes own) override { return gather(std::move(own)); }

  void funnel(FunctionRef<void(Post, Ask)> work, FunctionRef<void(Bytes&)> receive, Answer answer) override {
    work([&](Bytes message) { receive(message); },
         [&](const Bytes& question) { return answered_at_once(answer(question)); });
  }
  std::unique_ptr<Communicator> of_this_host() override { return single_process(); }
  void abort(int /*exit_status*/) override {}
};

}  // namespace

std::future<Bytes> answered_at_once(Bytes answer) {
  std::promise<Bytes> promise;
  promise.set_value(std::move(answer));
  return promise.get_future();
}

std::unique_ptr<Communicator> single_process() { return std::make_unique<SingleProcess>(); }

void on_root(Communicator& processes, FunctionRef<void()> step) {
  std::optional<std::string> failure;
  try {
    if (processes.is_root()) step();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  failure = broadcast(processes, std::move(failure));
  if (failure) throw SharedFailure(*failure);
}

}  // namespace rankfold
