#include <fmt/format.h>

#include "support/text.hpp"
#include "support/workers.hpp"
#include "trace/event_log.hpp"
#include "trace/graph_tracing.hpp"
#include "trace/idle_sweep.hpp"
#include "trace/operator_time.hpp"
#include "trace/series_rows.hpp"
#include "trace/work_names.hpp"

namespace rankfold {

/// What the passes of deliver() hand on to each other.
struct EventLog::Delivery {
  const StepRanges& ranges;  // The marked steps, by which msprof-analyze's tables go.
  const StepRanges& steps;   // The inferred ones, if there are any, and else the same.
  bool has_inferred_steps;
  bool has_memory;
  int64_t origin_ns;
  WorkRows& rows;
  HostActivity activity;
  SpanTotals totals;
  TrainingRows training;
  LaunchJoin join;
  std::optional<uint32_t> loop_thread;
  uint64_t work_count = 0;
};

static std::vector<StepRange> ranges_of(const std::vector<StepBounds>& steps) {
  std::vector<StepRange> ranges;
  ranges.reserve(steps.size());
  for (const StepBounds& step : steps) ranges.push_back({step.start_ns, step.end_ns, step.step});
  return ranges;
}

void EventLog::settle_share() {
  if (!share_) return;
  share_->settle(launches_);
  const auto is_foreign = [&](const auto& step) { return share_->is_foreign(step.first); };
  // One thread may mark the steps of all.
  if (!std::all_of(shared_steps_.begin(), shared_steps_.end(), is_foreign))
    std::erase_if(shared_steps_, is_foreign);
  for (const auto& [thread, range] : shared_steps_) {
    if (!main_thread && !share_->is_foreign(thread)) main_thread = thread;
    add_step(range);
  }
}

StepRanges EventLog::settle_steps() {
  settle_share();
  if (!patterns_.step_choice.declares())
    served.settle(marked_steps_, recorded_.end_ns, evaluations_.is_training, first_device_.has_value());
  if (marked_steps_.empty() && patterns_.step_choice.infers && !patterns_.steps)
    for (const StepRange& run : program_runs) add_step(run);
  StepRanges ranges(std::move(marked_steps_), bad);
  ranges.renumber(served.thread ? std::exchange(served_step_count, served_step_count + ranges.size()) : 0,
                  replica);
  if (served.thread) main_thread = served.thread;
  return ranges;
}

void EventLog::place_messages(const StepRanges& ranges, WorkRows& rows) {
  requests_.sort();
  // Without its kernel, a library's call is all that shows of a message.
  requests_.for_each_library_call(
      [&](const Message& call) { first_device_ ? rows.add_link(call) : add_host_message(call, 0); });
  for (Work& work : host_communication_) {
    requests_.describe(messages_[work.first_message], work.thread, work.start_ns);
    work.step = ranges.containing(work.start_ns);
    work.device = first_device_.value_or(Track::unknown_device);
    work_.add(work);
  }
  if (first_device_ || has_operators_) return;
  for (const auto& [time, call] : mpi.file_calls)
    work_.add({.start_ns = time.start_ns,
               .end_ns = time.end_ns,
               .step = ranges.containing(time.start_ns),
               .activity = Activity::idle});
}

/// A kernel's name is the last resort: an all-to-all runs as SendRecv.
void EventLog::name_by_kernel(const Work& kernel) {
  if (kernel.message_count != 1 || kernel.name == no_symbol) return;
  Message& message = messages_[kernel.first_message];
  const KernelName& name = kernel_name(kernel.name);
  if (message.kind != MessageKind::other || name.call == no_symbol) return;
  MessageKind kind = vocabulary::message_kind(request_.symbols[name.call].value_or(""));
  // Nothing will name its peer, but it ends with the peer's own.
  if (!name.has_host_records && kind == MessageKind::receive) kind = MessageKind::other;
  if (kind == MessageKind::other && message.call != no_symbol) return;
  message.call = name.call;
  message.kind = kind;
  // A graph replays kernels without the records that named their groups.
  const bool lacks_records = !name.has_host_records || (kernel.is_of_graph && !is_point_to_point(kind));
  message.is_bare_kernel = lacks_records && message.group == no_symbol;
}

std::optional<int32_t> EventLog::busiest_device() const {
  const auto busiest = std::max_element(compute_ns_.begin(), compute_ns_.end(),
                                        [](auto& a, auto& b) { return a.second < b.second; });
  return busiest == compute_ns_.end() ? std::nullopt : std::optional(busiest->first);
}

/// In a job without devices this makes the work. Otherwise it touches nothing but the activity.
void EventLog::follow_host(Delivery& delivery) {
  HostActivity& activity = delivery.activity;
  if (!first_device_ ||
      request_.streams.has_any({Stream::idle_times, Stream::span_totals, Stream::traced_graph})) {
    std::optional<OperatorTime> operators;
    if (!first_device_) operators.emplace(host_communication_, delivery.ranges, work_);
    for (auto spans = host_spans_.read(); const HostSpan* span = spans.next();) {
      if (share_ && share_->is_foreign(span->thread)) continue;
      const bool is_aside = activity.add(*span);
      if (operators) is_aside ? operators->interrupt(*span) : operators->add(*span);
    }
    if (operators) operators->finish();
  }
  activity.finish();
}

void EventLog::read_host_spans(Delivery& delivery) {
  const StepRanges& ranges = delivery.ranges;
  const bool wants_training = request_.streams.has_any(TrainingRows::streams);
  const bool wants_spans = request_.streams.has(Stream::host_spans);
  Batcher<Span> rows(request_.sink, Stream::host_spans);
  StepRanges::Index step = StepRanges::none;
  for (auto spans = host_spans_.read(); const HostSpan* span = spans.next();) {
    if (share_ && share_->is_foreign(span->thread)) continue;
    if (!delivery.loop_thread && span->category >= Category::operation &&
        span->category <= Category::annotation)
      delivery.loop_thread = span->thread;
    if (wants_training) delivery.training.add(*span, main_thread);
    if (delivery.has_memory) memory.locate(*span, request_.symbols);
    if (!wants_spans) continue;
    step = ranges.containing(span->start_ns, step);
    rows.add({{delivery.rows.step_name(step), delivery.origin_ns + span->start_ns,
               delivery.origin_ns + span->end_ns},
              span->category,
              span->name,
              {Track::host, span->thread}});
  }
  rows.flush();
  delivery.training.close();
}

Span EventLog::span_of(const Work& work, int64_t origin_ns) const {
  Span span{{no_symbol, origin_ns + work.start_ns, origin_ns + work.end_ns},
            work.activity == Activity::memory ? Category::copy : Category::kernel,
            work.name,
            {work.device, work.stream}};
  if (work.activity != Activity::communication) return span;
  span.category = Category::communication;
  if (!first_device_) span.track = {Track::host, work.thread};
  if (work.name == no_symbol && work.message_count > 0) span.name = messages_[work.first_message].call;
  return span;
}

void EventLog::pass_on(const Work& work, Symbol step, int64_t origin_ns, Batcher<Span>& spans) {
  if (work.activity == Activity::compute) flops.add_kernel(work);
  // Without a device, computing is the host's operators.
  if (!first_device_ && work.activity != Activity::communication) return;
  if (request_.streams.has(Stream::work_spans)) spans.add(span_of(work, origin_ns));
  if (!operator_rows_ || !first_device_) return;
  Span span = span_of(work, origin_ns);
  span.step = step;
  operator_rows_->add_work(work, span);
}

Course EventLog::course_of(const StepRanges& marked, Computer computer) const {
  const int64_t start_ns = mpi.started_ns.value_or(std::min(recorded_.start_ns, recorded_.end_ns));
  const bool calls_mpi =
      mpi.started_ns || std::any_of(messages_.begin(), messages_.end(),
                                    [](const Message& message) { return message.waited_in != 0; });
  return {.source = marked.empty() ? StepSource::none : StepSource::marked,
          .is_mpi_program = calls_mpi && computer == Computer::host_outside_calls,
          .is_whole = mpi.started_ns && mpi.finished_ns,
          .is_training = evaluations_.is_training,
          .start_ns = start_ns,
          .end_ns = std::max(start_ns, mpi.finished_ns.value_or(recorded_.end_ns)),
          .unprofiled_step_us = unprofiled_step_us,
          .reason = capture_reason,
          .counted_work = mpi.counted_work};
}

void EventLog::deliver_course(Course course, const StepRanges& steps, int64_t origin_ns) {
  mpi.deliver(request_, course.is_mpi_program, origin_ns);
  if (!request_.streams.has(Stream::course)) return;
  course.evaluations_ns = evaluations_.by_step(steps);
  course.start_ns += origin_ns;
  course.end_ns += origin_ns;
  for (Slice& slice : course.slices) slice.end_ns += origin_ns;
  request_.sink.consume_one(course);
}

bool EventLog::admit(const Work& work, const PlausibleTimes& plausible) {
  const bool is_plausible = plausible.holds(work);
  is_plausible ? name_by_kernel(work)
               : bad.add("an event's span", fmt::format("{} to {} ns", work.start_ns, work.end_ns),
                         "far outside its step, so it is left out");
  return is_plausible;
}

void EventLog::read_work(Delivery& delivery) {
  const StepRanges& steps = delivery.steps;
  WorkRows& rows = delivery.rows;
  if (operator_rows_) operator_rows_->start(delivery.ranges, delivery.origin_ns, delivery.loop_thread);
  const PlausibleTimes plausible(delivery.ranges, delivery.join.steps, host_end_ns_);
  Batcher<Span> spans(request_.sink, Stream::work_spans);
  SeriesRows series(request_, delivery.origin_ns);
  for (auto all = work_.read(); const Work* work = all.next();) {
    if (!admit(*work, plausible)) continue;
    const StepRanges::Index step = rows.add(*work);
    const StepRanges::Index own_step = delivery.has_inferred_steps ? steps.containing(work->start_ns) : step;
    if (order_ && first_device_)
      order_->add(*work, own_step == StepRanges::none ? steps.following_gap(work->launched_ns) : own_step);
    if (work->activity == Activity::compute)
      delivery.totals.add(own_step, SpanKind::kernel, work->name, 1, work->end_ns - work->start_ns,
                          work->block_count());
    delivery.training.add_work(*work, own_step);
    served.add_work(*work, step);
    if (own_step != StepRanges::none || steps.empty() || delivery.has_inferred_steps) series.add(*work);
    pass_on(*work, rows.step_name(step), delivery.origin_ns, spans);
    ++delivery.work_count;
  }
  spans.flush();
  series.deliver();
  delivery.totals.deliver();
  delivery.training.deliver(messages_, delivery.origin_ns);
  rows.has_lost_graphs = delivery.join.graphs.lost_count > 0;
  rows.finish(first_device_ ? delivery.join.steps : std::vector<StepLaunches>());
}

void EventLog::explain_idle_time(Delivery& delivery) {
  const StepRanges& steps = delivery.steps;
  const Interval whole = steps.empty()
                             ? window.value_or(Interval())
                             : Interval{no_symbol, steps[0].start_ns, steps[steps.size() - 1].end_ns};
  const PlausibleTimes plausible(delivery.ranges, delivery.join.steps, host_end_ns_);
  IdleSweep idle(request_, delivery.activity,
                 {busiest_device(), delivery.loop_thread.value_or(0), whole.start_ns, delivery.origin_ns});
  for (auto all = work_.read(); const Work* work = all.next();) {
    if (plausible.holds(*work)) idle.add(*work);
  }
  idle.finish(whole.end_ns);
}

/// Of two passes that run side by side, only the first uses the sink and the symbols.
std::optional<TracedGraph> EventLog::run_passes(Delivery& delivery, Computer computer) {
  host_spans_.close();
  run_both(
      [&] {
        flops.start();
        read_host_spans(delivery);
        if (!first_device_) return;
        delivery.join.run(launches_.read(), device_work_.read(), work_);
        read_work(delivery);
      },
      [&] { follow_host(delivery); });
  if (!first_device_) read_work(delivery);
  delivery.activity.deliver();

  std::optional<TracedGraph> graph;
  run_both(
      [&] {
        if (request_.streams.has(Stream::idle_times) && computer != Computer::host_outside_calls)
          explain_idle_time(delivery);
        deliver_measures(delivery.steps, delivery.origin_ns);
      },
      [&] {
        // A window that many devices share is longer than the work of any one of them.
        if (order_ && order_->shows_host() && !(delivery.steps.empty() && window))
          graph = trace_graph({*order_, delivery.activity, delivery.loop_thread.value_or(0), delivery.steps,
                               messages_, delivery.rows.exposed_us, delivery.origin_ns});
      });
  return graph;
}

uint64_t EventLog::deliver(const std::string& path, const CaptureHints& hints, int64_t origin_ns) {
  const StepRanges ranges = settle_steps();
  const Computer computer = first_device_    ? Computer::devices
                            : has_operators_ ? Computer::operators
                                             : Computer::host_outside_calls;
  Course course = course_of(ranges, computer);
  std::vector<StepBounds> inferred = unmarked_.divide(messages_, ranges, world_size, course);
  for (StepBounds& step : inferred)
    step.step = step.step < 0 ? step.step : as_step_id(replica.step_for(step.step));
  const StepRanges steps = inferred.empty() ? ranges : StepRanges(ranges_of(inferred), bad);
  WorkRows rows(request_, ranges, messages_, computer, origin_ns);
  rows.has_only_tasks = has_only_tasks;
  rows.own_steps = inferred;
  rows.message_rows.replica = replica;
  if (steps.empty() && window) rows.own_steps = {{unmarked_step, window->start_ns, window->end_ns}};
  place_messages(ranges, rows);
  Delivery delivery{.ranges = ranges,
                    .steps = steps,
                    .has_inferred_steps = !inferred.empty(),
                    .has_memory = memory.find_peaks(steps, first_device_.has_value()),
                    .origin_ns = origin_ns,
                    .rows = rows,
                    .activity{request_, steps, /*wants_stretches=*/computer != Computer::host_outside_calls},
                    .totals{request_, steps},
                    .training{request_, steps, delivery.totals, busiest_device()},
                    .join{ranges, requests_, messages_},
                    .loop_thread = main_thread};
  if (std::optional<TracedGraph> graph = run_passes(delivery, computer)) {
    name_shares(*graph, request_.symbols, patterns_.scaled);
    request_.sink.consume_one(*graph);
  }
  served.complete(course, ranges, delivery.join.steps);
  deliver_course(course, steps, origin_ns);
  report_losses(path, delivery.join.graphs);
  report(path, hints, course.source, rows.message_rows);
  return delivery.work_count;
}

void EventLog::deliver_measures(const StepRanges& steps, int64_t origin_ns) {
  if (operator_rows_) operator_rows_->finish(first_device_.has_value());
  flops.deliver(request_, steps, origin_ns, first_device_.has_value());
  memory.deliver(request_, steps);
  if (!metrics.empty() && request_.streams.has(Stream::metrics))
    request_.sink.consume(Stream::metrics, std::span<const Metric>(metrics));
}

void EventLog::report_losses(const std::string& path, const LostGraphs& graphs) {
  if (mpi.started_ns && !mpi.finished_ns)
    request_.issues.push_back({IssueCode::unfinished_run, "MPI", path,
                               "it ends before MPI_Finalize: the run died, or its tracer was stopped"});
  if (graphs.lost_count > 0)
    request_.issues.push_back(
        {IssueCode::missing_table, "kernel", path,
         fmt::format("{} of {} launches of graphs have no kernels, so the device's time is unknown; profile "
                     "without graphs, or with a newer CUDA or ROCm",
                     graphs.lost_count, graphs.launch_count)});
}

void EventLog::report(const std::string& path, const CaptureHints& hints, StepSource source,
                      const MessageRows& rows) {
  const bool has_steps = source != StepSource::none;
  const auto note = [&](bool is_lacking, const char* what, std::string_view hint) {
    if (is_lacking && !hint.empty())
      request_.issues.push_back({IssueCode::not_recorded, what, path, std::string(hint), Severity::notice});
  };
  note(!has_steps && !patterns_.steps, "step markers", hints.steps);
  note(!has_steps && patterns_.steps, "match of --step-pattern",
       "no range has such a name, so one window covers the capture");
  note(source != StepSource::declared && !patterns_.step_choice.call.empty(), "match of --step-call",
       "no call, kernel or range of that name occurs often enough");
  note(patterns_.communication && !has_pattern_kernels_, "match of --communication-pattern",
       "no kernel has such a name");
  note(rows.lacks_sizes, "message sizes", hints.sizes);
  note(rows.has_sends && rows.link_count == 0, "peers", hints.peers);
  const std::string uncounted = flops.uncounted_work(request_.symbols);
  note(!uncounted.empty(), "FLOPs of some operators", uncounted);
  if (first_device_ || rows.message_count > 0 || hints.device_work.empty()) return;
  note(has_operators_, "device work", hints.device_work);
  if (!has_operators_)
    request_.issues.push_back(
        {IssueCode::missing_table, "device or communication", path, std::string(hints.device_work)});
}

}  // namespace rankfold
