#include "trace/work_rows.hpp"

#include "support/sorting.hpp"
#include "trace/latencies.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {

WorkRows::WorkRows(const RowRequest& request, const StepRanges& ranges, Messages& messages, Computer computer,
                   int64_t origin_ns)
    : message_rows(request),
      request_(request),
      ranges_(ranges),
      messages_(messages),
      computer_(computer),
      origin_ns_(origin_ns),
      kernels_(request.sink),
      launched_work_(request.sink, Stream::launched_work),
      busy_times_(request.sink),
      step_names_(static_cast<size_t>(ranges.size()) + 1),
      placed_by_time_counts_(static_cast<size_t>(ranges.size())),
      unexplained_idle_ns_(static_cast<size_t>(ranges.size())) {
  for (Index step = 0; step < ranges.size(); ++step) steps_.push_back({ranges[step]});
}

/// That of the work before it, unless the host began a later step only after that work had ended.
WorkRows::Index WorkRows::step_by_time(const Work& work) const {
  const Index begun = ranges_.last_started_by(work.start_ns);
  const bool is_host_ahead = last_launched_.step >= 0 && begun > last_launched_.step &&
                             ranges_[last_launched_.step + 1].start_ns < last_launched_.end_ns;
  return is_host_ahead ? last_launched_.step : begun;
}

StepRanges::Index WorkRows::add(Work work) {
  if (work.step == Work::placed_by_time) {
    work.step = step_by_time(work);
    if (work.step >= 0 && work.activity != Activity::memory) ++placed_by_time_counts_[work.step];
  }
  if (work.launched_ns != 0) last_launched_ = work;
  note_times(work);
  sweep_of(work.device, work.start_ns).add(work.activity, work.start_ns, work.end_ns);
  Activity activity = work.activity;
  if (activity == Activity::communication) {
    add_messages(work);
    const auto first = messages_.begin() + work.first_message;
    if (std::all_of(first, first + work.message_count,
                    [](const Message& message) { return receives(message.kind) && !sends(message.kind); })) {
      activity = Activity::receive;
    }
  } else if (computer_ == Computer::devices) {
    add_span(work);
  }
  meters_[{work.step, work.device}].add(activity, work.start_ns, work.end_ns);
  return work.step;
}

void WorkRows::note_times(const Work& work) {
  const int64_t idle_ns =
      work.launched_ns == 0 ? 0 : work.start_ns - std::max(busy_until_ns_, work.launched_ns);
  // A device that has hardly run anything yet waits for work from before the capture.
  const bool follows_earlier_work = idle_ns > latencies::longest_gap_ns && idle_ns > 100 * worked_ns_;
  if (first_start_ns_ == 0 || follows_earlier_work) first_start_ns_ = work.start_ns;
  if (work.step >= 0) {
    StepWork& step = steps_[work.step];
    step.work_end_ns =
        computer_ == Computer::devices ? std::max(step.work_end_ns, work.end_ns) : step.range.end_ns;
    if (first_step_ == StepRanges::none) first_step_ = work.step;
    if (idle_ns > latencies::longest_gap_ns) unexplained_idle_ns_[work.step] += idle_ns;
    if (work.step == first_step_ && follows_earlier_work) step.earlier_work_end_ns = work.start_ns;
  } else if (computer_ == Computer::devices) {
    // Work whose id has no launch was launched before the capture.
    const bool is_dated = work.launched_ns != 0 || work.correlation > 0;
    const Index next = ranges_.last_started_by(is_dated ? work.launched_ns : work.start_ns) + 1;
    if (next < ranges_.size())
      steps_[next].earlier_work_end_ns = std::max(steps_[next].earlier_work_end_ns, work.end_ns);
  }
  busy_until_ns_ = std::max(busy_until_ns_, work.end_ns);
  worked_ns_ = std::min(worked_ns_ + work.end_ns - work.start_ns, INT64_MAX / 1024);
}

void WorkRows::add_messages(const Work& work) {
  communication_.push_back(work);
  for (uint32_t index = work.first_message; index < work.first_message + work.message_count; ++index) {
    Message& message = messages_[index];
    message.step = step_name(work.step);
    message.is_kernel = work.name != no_symbol;
    message.start_ns = work.start_ns;
    message.end_ns = work.end_ns;
    if (message.awaited_to_ns != 0) continue;  // The trace says so itself.
    message.awaited_from_ns = work.start_ns;
    message.awaited_to_ns = work.end_ns;
    open_messages_.push_back({index, computer_ != Computer::devices});
  }
}

void WorkRows::add_span(const Work& work) {
  const Span span{{step_name(work.step), origin_ns_ + work.start_ns, origin_ns_ + work.end_ns},
                  work.activity == Activity::memory ? Category::copy : Category::kernel,
                  work.name,
                  {work.device},
                  work.correlation};
  if (request_.streams.has(Stream::launched_work)) launched_work_.add(span);
  if (span.category != Category::kernel || !request_.streams.has(Stream::kernels)) return;
  Symbols& symbols = request_.symbols;
  kernels_.add({span, symbols.intern(vocabulary::kernel_type(symbols[work.name].value_or(""))),
                symbols.intern("GPU")});
}

BusySweep& WorkRows::sweep_of(int32_t device, int64_t start_ns) {
  if (const auto known = sweeps_.find(device); known != sweeps_.end()) return known->second;
  BusySweep& sweep =
      sweeps_.try_emplace(device, device, [this](const BusyTime& busy) { add_busy_time(busy); })
          .first->second;
  if (!own_steps.empty()) start_ns = std::min(start_ns, own_steps.front().start_ns);
  if (computer_ == Computer::host_outside_calls)
    sweep.compute_in_gaps_from(ranges_.empty() ? start_ns : std::min(start_ns, ranges_[0].start_ns));
  return sweep;
}

/// A rank waits for a message only from when the last computing that overlaps it has ended.
void WorkRows::add_busy_time(BusyTime busy) {
  if (busy.activity == Activity::communication && computer_ == Computer::devices) share_exposure(busy);
  std::erase_if(open_messages_, [&](OpenMessage& open) {
    Message& message = messages_[open.index];
    if (busy.activity == Activity::compute && busy.start_ns < message.end_ns &&
        busy.end_ns > message.awaited_from_ns) {
      if (busy.start_ns - message.awaited_from_ns > open.longest_pause.duration_ns())
        open.longest_pause = {no_symbol, message.awaited_from_ns, busy.start_ns};
      message.awaited_from_ns = std::min(busy.end_ns, message.end_ns);
    }
    if (message.end_ns <= busy.end_ns) close(open);
    return message.end_ns <= busy.end_ns;
  });
  busy.start_ns += origin_ns_;
  busy.end_ns += origin_ns_;
  if (request_.streams.has(Stream::busy_times)) busy_times_.add(busy);
}

void WorkRows::share_exposure(const BusyTime& busy) {
  exposed_us.resize(messages_.size());
  sort_by(open_messages_, [&](const OpenMessage& own) { return messages_[own.index].end_ns; });
  std::vector<Interval> taken;
  for (const OpenMessage& open : open_messages_) {
    const Message& message = messages_[open.index];
    const Interval own{no_symbol, std::max(message.start_ns, busy.start_ns),
                       std::min(message.end_ns, busy.end_ns)};
    if (own.duration_ns() <= 0) continue;
    Interval joined = own;
    int64_t free_ns = own.duration_ns();
    for (; !taken.empty() && taken.back().end_ns > own.start_ns; taken.pop_back()) {
      free_ns -= taken.back().end_ns - std::max(own.start_ns, taken.back().start_ns);
      joined.start_ns = std::min(joined.start_ns, taken.back().start_ns);
    }
    taken.push_back(joined);
    exposed_us[open.index] += static_cast<float>(microseconds_of(free_ns));
  }
}

/// A worker thread may close its span only after the thread that waited for it has gone on.
void WorkRows::close(const OpenMessage& open) {
  Message& message = messages_[open.index];
  if (!open.is_on_host || 2 * open.longest_pause.duration_ns() < message.duration_ns()) return;
  message.awaited_from_ns = open.longest_pause.start_ns;
  message.awaited_to_ns = open.longest_pause.end_ns;
}

void WorkRows::add_link(Message library_call) {
  library_call.step = step_name(ranges_.containing(library_call.start_ns));
  message_rows.add_link(library_call);
}

void WorkRows::finish(const std::vector<StepLaunches>& launches) {
  for (auto& [device, sweep] : sweeps_)
    sweep.finish(ranges_.empty() ? 0 : ranges_[ranges_.size() - 1].end_ns);
  busy_times_.flush();
  if (computer_ == Computer::devices) exposed_us.resize(messages_.size());
  kernels_.flush();
  launched_work_.flush();
  deliver_messages();
  for (Index step = 0; step < ranges_.size(); ++step) {
    const StepRange& range = ranges_[step];
    if (request_.streams.has(Stream::step_ranges))
      request_.sink.consume_one(
          Span{{step_name(step), origin_ns_ + range.start_ns, origin_ns_ + range.end_ns}, Category::step},
          Stream::step_ranges);
    if (computer_ != Computer::host_outside_calls) continue;
    meters_.try_emplace({step, Track::unknown_device});
    steps_[step].work_end_ns = range.end_ns;
  }
  deliver_step_times();
  if (!launches.empty()) mark_flaws(launches);
  deliver_bounds();
}

void WorkRows::deliver_messages() {
  for (const Work& work : communication_) {
    for (uint32_t index = work.first_message; index < work.first_message + work.message_count; ++index) {
      Message message = messages_[index];
      for (int64_t* time_ns :
           {&message.start_ns, &message.end_ns, &message.awaited_from_ns, &message.awaited_to_ns})
        *time_ns += origin_ns_;
      message_rows.add(message, work.step >= 0 ? ranges_[work.step].number : -1, work.has_links_elsewhere);
    }
  }
  message_rows.finish();
}

void WorkRows::deliver_step_times() {
  Batcher<Step> rows(request_.sink);
  for (const auto& [key, meter] : meters_) {
    const auto& [step, device] = key;
    const bool is_marked = step != StepRanges::none;
    const int64_t start_ns = is_marked ? ranges_[step].start_ns : meter.start_ns();
    const int64_t length_ns = is_marked ? ranges_[step].end_ns - start_ns : meter.span_ns();
    StepTimes times;
    if (computer_ == Computer::devices) {
      times = meter.times();
      if (!has_only_tasks) {
        times.memory_only_us = meter.memory_only_us();
        times.preparing_us = static_cast<double>(meter.start_ns() - start_ns) / 1e3;
      }
    } else if (first_start_ns_ != 0) {
      times = meter.host_times(length_ns, computer_ == Computer::host_outside_calls);
    }
    if (is_marked) times.host_step_us = static_cast<double>(length_ns) / 1e3;
    rows.add({is_marked ? request_.symbols.intern(std::to_string(ranges_[step].number)) : no_symbol,
              device < 0 ? std::nullopt : std::optional(device), times, !is_marked && !ranges_.empty()});
  }
  rows.flush();
}

void WorkRows::mark_flaws(const std::vector<StepLaunches>& launches) {
  bool follows_lost_end = false;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const StepLaunches& step = launches[index];
    // Kernels that only lost their ids are there. A few lost in the middle move neither end.
    const uint64_t lost_count = step.lost_count - std::min(step.lost_count, placed_by_time_counts_[index]);
    const bool is_spoiled = lost_count > 0 && (step.lost_first || step.lost_last || step.lost_graph ||
                                               10 * lost_count > step.kernel_launch_count);
    if (is_spoiled || follows_lost_end) steps_[index].flaw = StepFlaw::lost_kernels;
    follows_lost_end = is_spoiled && step.lost_last && step.work_count > 0;
  }
  if (first_step_ == StepRanges::none) return;
  // Launched work waited while the device seemed idle, so the device was still at work from before the
  // capture.
  // A trace that was thinned out has such gaps in every step.
  StepWork& first = steps_[first_step_];
  const int64_t usual_ns = first_step_ + 1 < ranges_.size() ? unexplained_idle_ns_[first_step_ + 1] : 0;
  if (first.flaw == StepFlaw::none &&
      20 * (unexplained_idle_ns_[first_step_] - 2 * usual_ns) > first.work_end_ns - first.range.start_ns)
    first.flaw = StepFlaw::unrecorded_work;
}

void WorkRows::deliver_bounds() {
  if (first_start_ns_ == 0) return;
  for (StepBounds bounds : !own_steps.empty() ? own_steps
                           : ranges_.empty()
                               ? std::vector<StepBounds>{{unmarked_step, first_start_ns_, busy_until_ns_}}
                               : tile_steps(steps_)) {
    if (has_lost_graphs && ranges_.empty()) bounds.flaw = StepFlaw::lost_kernels;
    bounds.start_ns += origin_ns_;
    bounds.end_ns += origin_ns_;
    request_.sink.consume_one(bounds);
  }
}

}  // namespace rankfold
