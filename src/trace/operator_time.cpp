#include "trace/operator_time.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {

OperatorTime::OperatorTime(const std::vector<Work>& communication, const StepRanges& ranges,
                           WorkByStart& computing)
    : ranges_(ranges), computing_(computing) {
  std::vector<Interval> sorted;
  sorted.reserve(communication.size());
  for (const Work& work : communication) sorted.push_back({no_symbol, work.start_ns, work.end_ns});
  sort_by(sorted, [](const auto& own) { return own.start_ns; });
  for (const Interval& interval : sorted) {
    if (communication_.empty() || interval.start_ns > communication_.back().end_ns)
      communication_.push_back(interval);
    communication_.back().end_ns = std::max(communication_.back().end_ns, interval.end_ns);
  }
}

void OperatorTime::add(const HostSpan& span) {
  if (span.category != Category::operation) return;
  Thread& thread = threads_[span.thread];
  advance(thread, span.start_ns);
  if (span.is_communication_operator) {
    for (Open& outer : thread.stack) outer.has_request = true;
  }
  // No operator outlasts the next step; a damaged length would make all later time computing.
  const StepRanges::Index step = ranges_.containing(span.start_ns);
  const bool is_bounded = step != StepRanges::none && step + 1 < ranges_.size();
  thread.stack.push_back({is_bounded ? std::min(span.end_ns, ranges_[step + 1].end_ns) : span.end_ns,
                          !span.is_communication_operator});
}

void OperatorTime::interrupt(const HostSpan& span) {
  Thread& thread = threads_[span.thread];
  advance(thread, span.start_ns);
  if (!thread.stack.empty() && thread.stack.back().computes)
    thread.stack.push_back({std::min(span.end_ns, thread.stack.back().end_ns), false});
}

void OperatorTime::advance(Thread& thread, int64_t time_ns) {
  for (; !thread.stack.empty(); thread.stack.pop_back()) {
    const Open& innermost = thread.stack.back();
    const int64_t end_ns = std::min(time_ns, innermost.end_ns);
    if (innermost.computes && end_ns > thread.now_ns) {
      innermost.has_request ? compute_outside_communication(thread, thread.now_ns, end_ns)
                            : compute(thread, thread.now_ns, end_ns);
    }
    thread.now_ns = std::max(thread.now_ns, end_ns);
    if (innermost.end_ns > time_ns) break;
  }
  thread.now_ns = time_ns;
}

void OperatorTime::compute_outside_communication(Thread& thread, int64_t start_ns, int64_t end_ns) {
  auto next = std::partition_point(communication_.begin(), communication_.end(),
                                   [&](const Interval& interval) { return interval.end_ns <= start_ns; });
  for (; next != communication_.end() && next->start_ns < end_ns; ++next) {
    if (next->start_ns > start_ns) compute(thread, start_ns, next->start_ns);
    start_ns = next->end_ns;
  }
  if (start_ns < end_ns) compute(thread, start_ns, end_ns);
}

void OperatorTime::compute(Thread& thread, int64_t start_ns, int64_t end_ns) {
  if (thread.held.end_ns != start_ns) {
    release(thread);
    thread.held.start_ns = start_ns;
  }
  thread.held.end_ns = end_ns;
}

/// In one piece for each step that it touches.
void OperatorTime::release(Thread& thread) {
  for (int64_t start_ns = thread.held.start_ns; start_ns < thread.held.end_ns;) {
    const StepRanges::Index next = ranges_.last_started_by(start_ns) + 1;
    const int64_t end_ns =
        next < ranges_.size() ? std::min(thread.held.end_ns, ranges_[next].start_ns) : thread.held.end_ns;
    computing_.add({.start_ns = start_ns, .end_ns = end_ns, .step = ranges_.containing(start_ns)});
    start_ns = end_ns;
  }
}

void OperatorTime::finish() {
  for (auto& [id, thread] : threads_) {
    advance(thread, INT64_MAX);
    release(thread);
  }
}

}  // namespace rankfold
