#include "derive/mpi_calls.hpp"

#include <fmt/format.h>

#include <utility>

#include "model/names.hpp"

namespace rankfold {
namespace {

/// A loop that only polls is one wait; one that computes in between is not.
constexpr int64_t longest_polling_gap_ns = 20'000;

bool is_test(const Message& wait) { return mpi_function_names.at(wait.waited_in).starts_with("MPI_Test"); }

}  // namespace

std::string mpi_group_name(std::string_view communicator) {
  return group_name_of(fmt::format("MPI {}", communicator));
}

void MpiCalls::add(Message call, std::optional<Request> request) {
  if (const auto probe = std::exchange(probe_, std::nullopt);
      probe && call.kind == MessageKind::receive && !request) {
    call.start_ns = probe->start_ns;
    call.waited_in = probe->waited_in;
  }
  if (request) requests_[*request] = calls_.size();
  calls_.push_back({call, request.has_value()});
}

void MpiCalls::add_wait(const Message& wait) {
  if (Message* last = calls_.empty() ? nullptr : &calls_.back().message;
      last != nullptr && last->call == wait.call) {
    const bool is_same = last->start_ns == wait.start_ns && last->end_ns == wait.end_ns;
    const bool polls_on = is_test(wait) && wait.start_ns - last->end_ns < longest_polling_gap_ns;
    if (is_same || polls_on) return void(last->end_ns = std::max(last->end_ns, wait.end_ns));
  }
  last_wait_ = calls_.size();
  calls_.push_back({wait});
}

Message* MpiCalls::complete(Request request) {
  has_completions_ = true;
  const auto open = requests_.find(request);
  if (open == requests_.end() || open->second >= last_wait_) return nullptr;
  Call& call = calls_[open->second];
  call.completed_by = last_wait_;
  if (!is_test(calls_[last_wait_].message)) requests_.erase(open);
  return &call.message;
}

void MpiCalls::add_probe(const Message& probe) {
  const bool polls_on = probe_ && probe.start_ns - probe_->end_ns < longest_polling_gap_ns;
  polls_on ? void(probe_->end_ns = probe.end_ns) : void(probe_ = probe);
}

void MpiCalls::guess_completions(const Symbols& symbols) {
  std::deque<Call*> open;
  for (size_t index = 0; index < calls_.size(); ++index) {
    Call& call = calls_[index];
    if (call.is_request) open.push_back(&call);
    if (call.message.kind != MessageKind::wait || is_test(call.message)) continue;
    const bool takes_all = symbols[call.message.call].value_or("").ends_with("all");
    for (size_t count = takes_all ? open.size() : std::min<size_t>(1, open.size()); count > 0;
         --count, open.pop_front())
      open.front()->completed_by = index;
  }
}

/// A receive that states no communicator is taken to use that of the next send, or else of the last call with
/// one.
void MpiCalls::guess_groups() {
  const auto pass = [](auto first, auto end, bool goes_by_sends) {
    for (const Message* known = nullptr; first != end; ++first) {
      Message& message = first->message;
      if (message.position >= 0 && (!goes_by_sends || message.kind == MessageKind::send)) known = &message;
      if (known != nullptr && message.kind == MessageKind::receive && message.group == no_symbol)
        std::tie(message.group, message.position) = std::tie(known->group, known->position);
    }
  };
  pass(calls_.rbegin(), calls_.rend(), true);
  pass(calls_.begin(), calls_.end(), false);
}

void MpiCalls::deliver(EventLog& log, const Symbols& symbols) {
  if (!has_completions_) guess_completions(symbols);
  guess_groups();
  for (size_t index = 0; !calls_.empty(); calls_.pop_front(), ++index) {
    auto& [message, is_request, completed_by] = calls_.front();
    Message* wait = completed_by > 0 ? &calls_[completed_by - index].message : nullptr;
    if (wait != nullptr && is_sound_span(wait->start_ns, wait->end_ns)) {
      message.awaited_from_ns = wait->start_ns;
      message.awaited_to_ns = wait->end_ns;
      message.waited_in = wait->waited_in;
      wait->completes_known_requests = true;
    }
    // A send to MPI_PROC_NULL is no message, and a test that fails no wait.
    const bool is_void =
        message.kind == MessageKind::send
            ? message.peer_position < 0
            : message.kind == MessageKind::wait && is_test(message) && !message.completes_known_requests;
    if (!is_void)
      log.add({{no_symbol, message.start_ns, message.end_ns}, Category::communication, message.call},
              message);
  }
}

}  // namespace rankfold
