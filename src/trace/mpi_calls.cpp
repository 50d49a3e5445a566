#include "trace/mpi_calls.hpp"

#include <fmt/format.h>

#include <utility>

#include "model/names.hpp"
#include "trace/latencies.hpp"

namespace rankfold {
namespace {

/// No program sleeps or computes for less.
constexpr int64_t longest_polling_gap_ns = 20'000;

bool is_test(const Message& wait) { return mpi_function_names.at(wait.waited_in).starts_with("MPI_Test"); }

}  // namespace

std::string mpi_group_name(std::string_view communicator) {
  return group_name_of(fmt::format("MPI {}", communicator));
}

bool MpiCalls::Polling::take(const Message& poll) {
  constexpr int64_t most_pace_ratio = 8;
  const int64_t gap_ns = std::max(poll.start_ns - message.end_ns, longest_polling_gap_ns / most_pace_ratio);
  if (poll.start_ns == last_start_ns) return true;  // Another row of the same call.
  if (count > 1 && (gap_ns > most_pace_ratio * (gaps_ns / (count - 1)) ||
                    most_pace_ratio * gap_ns < gaps_ns / (count - 1)))
    return false;
  gaps_ns += gap_ns;
  ++count;
  last_start_ns = poll.start_ns;
  message.end_ns = std::max(message.end_ns, poll.end_ns);
  return true;
}

void MpiCalls::Polling::shrink_unless_waiting(bool is_followed_by_wait) {
  constexpr int64_t fewest_sleeps = 3;
  if (gaps_ns > (count - 1) * longest_polling_gap_ns && (is_followed_by_wait || count <= fewest_sleeps))
    message.start_ns = last_start_ns;
}

void MpiCalls::add(Message call, std::optional<Request> request) {
  end_polling(false);
  if (auto probe = std::exchange(probe_, std::nullopt);
      probe && call.kind == MessageKind::receive && !request) {
    probe->shrink_unless_waiting(false);
    call.start_ns = probe->message.start_ns;
    call.waited_in = probe->message.waited_in;
  }
  if (request) requests_[*request] = calls_.size();
  calls_.push_back({call, request.has_value(), thread});
}

/// A program may make billions, so a short series that completes nothing gives way to the next.
void MpiCalls::add_test(const Message& test) {
  if (polling_ && polling_->take(test)) return;
  const bool is_worth_keeping = !polling_ || calls_.back().message.completes_known_requests ||
                                polling_->message.duration_ns() > latencies::longest_gap_ns;
  end_polling(false);
  if (!is_worth_keeping) calls_.pop_back();
  last_wait_ = calls_.size();
  calls_.push_back({test, false, thread});
  polling_ = {test, test.start_ns};
}

void MpiCalls::end_polling(bool is_followed_by_wait) {
  if (!polling_) return;
  polling_->shrink_unless_waiting(is_followed_by_wait);
  Message& wait = calls_.back().message;
  std::tie(wait.start_ns, wait.end_ns) = std::pair(polling_->message.start_ns, polling_->message.end_ns);
  polling_.reset();
}

void MpiCalls::add_wait(const Message& wait) {
  if (is_test(wait)) return add_test(wait);
  end_polling(true);
  if (const Message* last = calls_.empty() ? nullptr : &calls_.back().message;
      last != nullptr && last->call == wait.call && last->start_ns == wait.start_ns &&
      last->end_ns == wait.end_ns)
    return;
  last_wait_ = calls_.size();
  calls_.push_back({wait, false, thread});
}

Message* MpiCalls::complete(Request request) {
  const auto open = requests_.find(request);
  if (open == requests_.end() || open->second >= last_wait_) return nullptr;
  Call& call = calls_[open->second];
  call.completed_by = last_wait_;
  calls_[last_wait_].message.completes_known_requests = true;
  kinds_with_completions_.insert(call.message.kind);
  if (!polling_) requests_.erase(open);
  return &call.message;
}

void MpiCalls::add_probe(const Message& probe) {
  const bool blocks = mpi_function_names.at(probe.waited_in) != "MPI_Iprobe";
  if (blocks || !probe_ || !probe_->take(probe)) probe_ = {probe, probe.start_ns};
}

/// A thread is in one call at a time, so one that holds several others has a damaged time.
void MpiCalls::drop_damaged_calls(BadValues& bad) {
  constexpr ptrdiff_t distance = 3;
  for (ptrdiff_t index = 0; index < std::ssize(calls_); ++index) {
    Call& call = calls_[index];
    const auto holds = [&](ptrdiff_t place) {
      if (place < 0 || place >= std::ssize(calls_)) return false;
      const Call& other = calls_[place];
      return other.thread == call.thread && other.message.start_ns > call.message.start_ns &&
             other.message.end_ns < call.message.end_ns;
    };
    // Probes may lie before other calls, and be counted with their receive.
    if (!(holds(index + distance) || holds(index - distance)) ||
        mpi_function_names.at(call.message.waited_in).ends_with("robe"))
      continue;
    bad.add("an MPI call's span", fmt::format("{} to {} ns", call.message.start_ns, call.message.end_ns),
            "which holds other calls, so it is left out");
    call.message.call = no_symbol;
  }
}

/// Waits that follow each other at once count as one, since nothing tells which of them took which request.
void MpiCalls::guess_completions(const Symbols& symbols) {
  std::deque<Call*> open;
  size_t first_of_series = 0;
  int64_t series_end_ns = 0;
  for (size_t index = 0; index < calls_.size(); ++index) {
    Message& call = calls_[index].message;
    if (calls_[index].is_request && !kinds_with_completions_.contains(call.kind))
      open.push_back(&calls_[index]);
    // A test is known to have succeeded only where the program goes on to something else.
    if (call.kind == MessageKind::wait && is_test(call) && index + 1 < calls_.size() &&
        calls_[index + 1].message.kind == MessageKind::wait)
      continue;
    const bool takes_all = call.kind == MessageKind::wait && symbols[call.call].value_or("").ends_with("all");
    if (call.kind != MessageKind::wait || open.empty() || (call.completes_known_requests && !takes_all)) {
      series_end_ns = 0;
      continue;
    }
    if (call.start_ns - series_end_ns >= longest_polling_gap_ns) first_of_series = index;
    series_end_ns = calls_[first_of_series].message.end_ns = call.end_ns;
    call.completes_known_requests = true;
    for (size_t count = takes_all ? open.size() : 1; count > 0; --count, open.pop_front())
      open.front()->completed_by = first_of_series;
  }
}

/// A receive that states no communicator is taken to use that of the next send, or else of the last call with
/// one.
void MpiCalls::guess_groups() {
  const auto pass = [](auto first, const auto& end, bool goes_by_sends) {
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

/// MPI_Sendrecv posts two requests and waits for both, so a late receiver holds it up as a late sender does.
void MpiCalls::await_exchanges() {
  constexpr int64_t posting_ns = 3'000;
  for (size_t index = 1; index < calls_.size(); ++index) {
    Message& one = calls_[index - 1].message;
    Message& other = calls_[index].message;
    const int64_t end_ns = std::max(one.end_ns, other.end_ns);
    if (one.start_ns != other.start_ns || one.call != other.call ||
        one.peer_position == other.peer_position || end_ns - one.start_ns < latencies::reaction_ns ||
        !mpi_function_names.at(one.waited_in).starts_with("MPI_Sendrecv"))
      continue;
    one.awaited_from_ns = other.awaited_from_ns = one.start_ns + posting_ns;
    one.awaited_to_ns = other.awaited_to_ns = end_ns;
  }
}

void MpiCalls::deliver(EventLog& log, const Symbols& symbols) {
  end_polling(false);
  drop_damaged_calls(log.bad);
  guess_completions(symbols);
  guess_groups();
  await_exchanges();
  for (size_t index = 0; !calls_.empty(); calls_.pop_front(), ++index) {
    Message& message = calls_.front().message;
    const size_t completed_by = calls_.front().completed_by;
    if (const Message* wait = completed_by > 0 ? &calls_[completed_by - index].message : nullptr;
        wait != nullptr && wait->call != no_symbol && is_sound_span(wait->start_ns, wait->end_ns)) {
      message.awaited_from_ns = wait->start_ns;
      message.awaited_to_ns = wait->end_ns;
      message.waited_in = wait->waited_in;
    }
    const bool is_failed_test = message.kind == MessageKind::wait && is_test(message) &&
                                !message.completes_known_requests &&
                                message.duration_ns() <= latencies::longest_gap_ns;
    const bool is_to_nobody = message.kind == MessageKind::send && message.peer_position < 0;
    if (message.call != no_symbol && !is_failed_test && !is_to_nobody)
      log.add({{no_symbol, message.start_ns, message.end_ns}, Category::communication, message.call},
              message);
  }
}

}  // namespace rankfold
