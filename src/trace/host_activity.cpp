#include "trace/host_activity.hpp"

#include <algorithm>

#include "trace/latencies.hpp"

namespace rankfold {
namespace {

using latencies::longest_dispatch_ns;

}  // namespace

const HostActivity::Open& HostActivity::Thread::innermost(Layer layer) const {
  static const Open none;
  return stacks[layer].empty() ? none : stacks[layer].back();
}

Symbol HostActivity::Thread::inner_of(Named Open::*member) const {
  const Named& frame = innermost(frames).*member;
  const Named& range = innermost(ranges).*member;
  return frame.since_ns >= range.since_ns ? frame.name : range.name;
}

void HostActivity::Thread::take_in_change(Layer layer) {
  if (layer == operators) return;
  cause.reset();
  for (const Layer each : {ranges, frames, calls}) {
    const std::optional<Cause>& own = innermost(each).cause;
    // A collection interrupts whatever runs, and so is no part of it.
    if (!cause || own == Cause::garbage_collection) cause = own;
  }
  if (layer == calls) return;
  users_place = inner_of(&Open::users_place);
  library_place = inner_of(&Open::library_place);
  counted = inner_of(&Open::counted);
}

const vocabulary::HostMeaning& HostActivity::meaning_of(const HostSpan& span) {
  auto& known = meanings_[span.category == Category::frame        ? frames
                          : span.category == Category::annotation ? ranges
                                                                  : calls];
  return remembered(known, span.name,
                    [&] { return vocabulary::host_meaning(span.category, names_[span.name]); });
}

std::optional<Cause> HostActivity::cause_of(const HostSpan& span, std::optional<Cause> named) const {
  if (!named || (named == Cause::compilation && span.end_ns - span.start_ns < longest_dispatch_ns))
    return std::nullopt;
  // Whatever it is called, what holds a whole step is the training loop.
  const StepRanges::Index next = ranges_.last_started_by(span.start_ns) + 1;
  return next < ranges_.size() && ranges_[next].end_ns <= span.end_ns ? std::nullopt : named;
}

Symbol HostActivity::extended(Symbol place, Symbol name) {
  if (name == no_symbol) return place;
  if (name >= last_places_.size()) last_places_.resize(2 * size_t{name} + 1);
  if (const auto [outer, own] = last_places_[name]; own != no_symbol && outer == place) return own;
  return (last_places_[name] = {place, find_extended(place, name)}).second;
}

Symbol HostActivity::find_extended(Symbol place, Symbol name) {
  Symbol& known = places_[uint64_t{place} << 32U | name];
  if (known != no_symbol) return known;
  constexpr size_t most_name_bytes = 200;
  constexpr size_t most_place_bytes = 4000;  // Recursion has no end of its own.
  std::string text(names_[name].substr(0, most_name_bytes));
  std::replace(text.begin(), text.end(), place_separator, ' ');
  if (const Text outer = place_texts_[place]) {
    if (outer->size() > most_place_bytes) return known = place;
    text = std::string(*outer) + place_separator + text;
  }
  return known = place_texts_.intern(text);
}

StepRanges::Index HostActivity::step_at(int64_t time_ns) {
  return last_step_ = ranges_.containing(time_ns, last_step_);
}

bool HostActivity::add(const HostSpan& span) {
  if (last_thread_ == nullptr || last_thread_->held.thread != span.thread)
    last_thread_ = &threads_[span.thread];
  Thread& thread = *last_thread_;
  thread.held.thread = span.thread;
  advance(thread, span.start_ns);
  const Layer layer = span.category == Category::frame        ? frames
                      : span.category == Category::annotation ? ranges
                      : span.category == Category::operation  ? operators
                                                              : calls;
  has_context = has_context || layer != calls;
  Open open = thread.innermost(layer);
  open.name = span.name;
  const auto meaning = layer == operators ? vocabulary::HostMeaning() : meaning_of(span);
  // PyTorch leaves some built-in functions open, but none outlasts its caller.
  const bool is_bounded = layer == frames && !meaning.is_users && !thread.stacks[frames].empty();
  open.end_ns = is_bounded ? std::min(span.end_ns, open.end_ns) : span.end_ns;
  const auto cause = cause_of(span, meaning.cause);
  const bool names_cause = cause && (!open.cause || cause == Cause::garbage_collection);
  if (names_cause) open.cause = cause;
  if (meaning.is_users && wants_stretches_) {
    open.users_place = {extended(thread.users_place, span.name), span.start_ns};
  } else if (names_cause || (layer != frames && open.library_place.name == no_symbol)) {
    open.library_place = {span.name, span.start_ns};
  }
  if (meaning.is_users || layer == ranges) {
    open.counted = {span.name, span.start_ns};
    totals_.add(step_at(span.start_ns), SpanKind::frame, span.name, 1, 0);
  }
  if (layer == operators) totals_.add(step_at(span.start_ns), SpanKind::operation, span.name, 1, 0);
  has_blocking_calls = has_blocking_calls || span.category == Category::synchronisation;
  if (span.category == Category::allocation) open.own_cause = Cause::allocation;
  if (span.category == Category::synchronisation ||
      (meaning.may_block && span.end_ns - span.start_ns > latencies::blocked_call_ns))
    open.own_cause = Cause::synchronisation;
  thread.stacks[layer].push_back(open);
  thread.take_in_change(layer);
  return thread.cause.has_value();
}

void HostActivity::advance(Thread& thread, int64_t time_ns) {
  while (true) {
    std::vector<Open>* next = nullptr;  // The stack whose innermost span ends first.
    for (std::vector<Open>& stack : thread.stacks) {
      if (!stack.empty() && (next == nullptr || stack.back().end_ns < next->back().end_ns)) next = &stack;
    }
    if (next == nullptr) break;
    note(thread, std::min(time_ns, next->back().end_ns));
    if (next->back().end_ns > time_ns) break;
    next->pop_back();
    thread.take_in_change(static_cast<Layer>(next - thread.stacks.data()));
  }
  thread.now_ns = time_ns;
}

Symbol HostActivity::place_of(const Thread& thread) {
  if (thread.users_place != no_symbol) return thread.users_place;
  const Symbol outer = extended(no_symbol, thread.library_place);
  if (outer != no_symbol && thread.cause) return outer;
  return extended(outer,
                  thread.innermost(thread.stacks[operators].empty() ? calls : operators).library_place.name);
}

void HostActivity::note(Thread& thread, int64_t end_ns) {
  const int64_t start_ns = thread.now_ns;
  if (end_ns <= start_ns) return;
  thread.now_ns = end_ns;
  const StepRanges::Index step = step_at(start_ns);
  totals_.add(step, SpanKind::operation, thread.innermost(operators).name, 0, end_ns - start_ns);
  totals_.add(step, SpanKind::frame, thread.counted, 0, end_ns - start_ns);

  if (!wants_stretches_) return;
  HostStretch stretch{start_ns, end_ns, place_of(thread), thread.held.thread};
  if (thread.cause) {
    stretch.cause = *thread.cause;
  } else if (!thread.stacks[calls].empty()) {
    stretch.cause = thread.innermost(calls).own_cause;
  } else if (thread.stacks[operators].empty()) {
    stretch.is_between_calls = true;
  } else if (end_ns - start_ns < longest_dispatch_ns) {
    stretch.cause = Cause::launch_overhead;
  }
  HostStretch& held = thread.held;
  if (held.end_ns == start_ns && held.place == stretch.place && held.cause == stretch.cause &&
      held.is_between_calls == stretch.is_between_calls) {
    held.end_ns = end_ns;
    return;
  }
  if (held.end_ns != 0) stretches.add(held);
  held = stretch;
}

void HostActivity::finish() {
  for (auto& [id, thread] : threads_) {
    advance(thread, INT64_MAX);
    if (thread.held.end_ns != 0) stretches.add(thread.held);
  }
  stretches.close();
}

void HostActivity::deliver() {
  totals_.deliver();
  for (Symbol place = 0; place < place_texts_.size(); ++place)
    place_names.push_back(symbols_.intern(place_texts_[place]));
}

}  // namespace rankfold
