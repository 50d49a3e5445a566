#include "trace/host_causes.hpp"

#include <algorithm>

#include "trace/latencies.hpp"

namespace rankfold {

HostCauses::HostCauses(HostActivity& host, uint32_t main_thread)
    : host_(host),
      main_thread_(main_thread),
      stretches_(host.stretches.read()),
      next_stretch_(stretches_.next()) {}

const std::vector<HostStretch>& HostCauses::between(int64_t start_ns, int64_t end_ns,
                                                    uint32_t launching_thread) {
  gather_stretches(start_ns, end_ns, launching_thread);
  settle_time_between_calls();
  follow_synchronisation();
  return gap_;
}

/// The launching thread's; while that has none, as the autograd thread between passes, the main thread's.
void HostCauses::gather_stretches(int64_t start_ns, int64_t end_ns, uint32_t launching_thread) {
  gap_.clear();
  for (; next_stretch_ != nullptr && next_stretch_->start_ns < end_ns; next_stretch_ = stretches_.next()) {
    std::deque<HostStretch>& own = recent_[next_stretch_->thread];
    own.push_back(*next_stretch_);
    own.back().place = host_.place_names[next_stretch_->place];
    while (!own.empty() && own.front().end_ns <= start_ns) own.pop_front();
  }
  if (launching_thread != main_thread_) {
    for (const HostStretch& stretch : recent_[launching_thread]) {
      if (stretch.end_ns <= start_ns || stretch.start_ns >= end_ns) continue;
      append_stretches(main_thread_, start_ns, stretch.start_ns);
      gap_.push_back(stretch);
      gap_.back().start_ns = std::max(start_ns, stretch.start_ns);
      start_ns = gap_.back().end_ns = std::min(end_ns, stretch.end_ns);
    }
  }
  append_stretches(main_thread_, start_ns, end_ns);
}

void HostCauses::append_stretches(uint32_t thread, int64_t start_ns, int64_t end_ns) {
  const auto fill_up_to = [&](int64_t time_ns) {
    if (time_ns > start_ns)
      gap_.push_back({.start_ns = start_ns, .end_ns = time_ns, .is_between_calls = true});
  };
  if (end_ns <= start_ns) return;
  std::deque<HostStretch>& own = recent_[thread];
  while (!own.empty() && own.front().end_ns <= start_ns) own.pop_front();
  for (const HostStretch& stretch : own) {
    if (stretch.start_ns >= end_ns) break;
    fill_up_to(stretch.start_ns);
    gap_.push_back(stretch);
    gap_.back().start_ns = std::max(start_ns, stretch.start_ns);
    start_ns = gap_.back().end_ns = std::min(end_ns, stretch.end_ns);
  }
  fill_up_to(end_ns);
}

/// A short silence is the interpreter's way to the next operator, and a long one other code. In between, the
/// one gives way to the other, so that no microsecond decides the whole.
void HostCauses::settle_time_between_calls() {
  const Cause other = host_.has_context || host_.has_blocking_calls ? Cause::host_code : Cause::unknown;
  int64_t other_from_ns = 0;
  for (auto stretch = gap_.begin(); stretch != gap_.end(); ++stretch) {
    if (!stretch->is_between_calls) continue;
    if (stretch == gap_.begin() || !std::prev(stretch)->is_between_calls) {
      const auto end = std::find_if(stretch, gap_.end(), [](auto& next) { return !next.is_between_calls; });
      other_from_ns =
          stretch->start_ns + 2 * latencies::longest_gap_ns - (std::prev(end)->end_ns - stretch->start_ns);
    }
    if (stretch->start_ns < other_from_ns && other_from_ns < stretch->end_ns) {
      stretch = gap_.insert(stretch, *stretch);
      stretch->end_ns = std::next(stretch)->start_ns = other_from_ns;
    }
    stretch->cause = stretch->start_ns < other_from_ns ? Cause::launch_overhead : other;
  }
}

/// A host that has waited for its device has lost its lead, so making the next launch is the price of
/// waiting. Whatever else it does first has its own cause.
void HostCauses::follow_synchronisation() {
  if (gap_.empty() || gap_.front().cause != Cause::synchronisation) return;
  for (HostStretch& stretch : gap_) {
    if (stretch.cause != Cause::launch_overhead) continue;
    stretch.cause = Cause::synchronisation;
    stretch.place = gap_.front().place;
  }
}

}  // namespace rankfold
