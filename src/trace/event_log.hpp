#pragma once

#include <string>

#include "model/traced_graph.hpp"
#include "trace/device_share.hpp"
#include "trace/evaluations.hpp"
#include "trace/flop_rows.hpp"
#include "trace/host_activity.hpp"
#include "trace/launch_join.hpp"
#include "trace/launch_order.hpp"
#include "trace/memory_rows.hpp"
#include "trace/message_requests.hpp"
#include "trace/message_rows.hpp"
#include "trace/mpi_totals.hpp"
#include "trace/operator_rows.hpp"
#include "trace/plausible_times.hpp"
#include "trace/row_request.hpp"
#include "trace/served_steps.hpp"
#include "trace/training_rows.hpp"
#include "trace/unmarked_steps.hpp"
#include "trace/user_patterns.hpp"
#include "trace/vocabulary.hpp"
#include "trace/work_rows.hpp"

namespace rankfold {

/// How a profiler is told to record what a capture may lack. No notice is given where one is empty.
struct CaptureHints {
  std::string_view steps;
  std::string_view sizes;
  std::string_view peers;
  std::string_view device_work;
};

/// One process's events, added in any order, and all that follows from them: steps, launches, messages and
/// busy time. Only steps and messages are held in memory; the rest is sorted through scratch.
class EventLog {
 public:
  EventLog(const RowRequest& request, UserPatterns patterns)
      : mpi(request.symbols),
        served(request.symbols),
        request_(request),
        patterns_(std::move(patterns)),
        unmarked_(request.symbols, patterns_.step_choice),
        evaluations_(request.symbols) {
    if (request.streams.has_any(OperatorRows::streams)) operator_rows_.emplace(request);
    if (request.streams.has(Stream::traced_graph)) order_.emplace();
  }

  [[nodiscard]] bool wants(Stream stream) const { return request_.streams.has(stream); }

  /// A range becomes a step or a message, and a kernel communication, if its name says so. The correlation
  /// of an operator or a range is autograd's number for it.
  void add(const Span& span) { add(span, nullptr); }
  /// With what the trace states of the message that the span is, carries or asks for.
  void add(const Span& span, const Message& stated) { add(span, &stated); }
  /// With the number of blocks in its grid.
  void add_kernel(const Span& span, double block_count) { add(span, nullptr, block_count); }
  /// A frame, a range or an operator that is no step and no message, whatever its name.
  void add_context(const Span& span) {
    host_spans_.add({span.start_ns, span.end_ns, span.name, span.track.id, span.category});
  }
  /// An operator that passes a send or a receive to the library. It describes what begins within it.
  void add_posting(const Span& span, const Message& stated);
  /// What the trace says of the call, with this correlation, that makes a stream wait for an event.
  void add_stream_wait(int64_t correlation, uint32_t stream, uint32_t source_stream,
                       int64_t record_correlation);
  /// For a format that has a table of steps.
  void add_step(const StepRange& range);

  /// The runs of a program that the device repeats. They are the steps, unless the host marks some.
  std::vector<StepRange> program_runs;

  /// Before any event: other ranks stand for these devices.
  void leave_out(const std::vector<int32_t>& devices) {
    if (!devices.empty()) share_.emplace(devices);
  }

  /// Returns the number of pieces of work. `origin_ns` is added to the events' times.
  uint64_t deliver(const std::string& path, const CaptureHints& hints, int64_t origin_ns = 0);

  BadValues bad;
  std::vector<Metric> metrics;
  FlopRows flops;
  MemoryRows memory;
  MpiTotals mpi;
  ServedSteps served;
  ReplicaPlace replica;
  double unprofiled_step_us = unknown;  // As in Course,
  std::string capture_reason;           // as is this.
  /// An engine does not number its steps: those in the rank's earlier captures, and after deliver(), in this
  /// too.
  int64_t served_step_count = 0;
  std::optional<Interval>
      window;  // Where there are no steps, in place of the time from the first work to the last.
  /// The reader gives what msprof-analyze counts, and no more. So copying is unknown, and `preparing` is 0.
  bool has_only_tasks = false;
  /// The thread that runs the training loop. It is found from the steps' ranges, if they have one.
  std::optional<uint32_t> main_thread;
  int32_t world_size = 1;  // It bounds the number of inferred steps.

 private:
  /// Worked out once for each name.
  struct KernelName {
    Activity activity = Activity::compute;
    Symbol call = no_symbol;
    bool has_host_records = true;
  };
  struct RangeName {
    std::optional<int64_t> step;
    std::optional<vocabulary::CommunicationRange::Role> role;
    Symbol call = no_symbol;
  };
  struct HostName {
    Category runtime_category = Category::launch;
    bool launches_kernel = false;
    bool launches_graph = false;
    bool is_communication_operator = false;
    vocabulary::EventCall event_call = vocabulary::EventCall::none;
  };
  template <class Meaning>
  using ByName = std::vector<std::optional<Meaning>>;

  void add(const Span& span, const Message* stated, double block_count = unknown);
  bool is_sound(int64_t start_ns, int64_t end_ns);
  void add_device_work(const Span& span, const Message* stated, double block_count);
  uint8_t stream_number(uint32_t id);
  void add_ordering_call(const Span& span, const HostName& name);
  void add_range(const Span& span, const Message* stated);
  void add_host_message(const Message& message, uint32_t thread);
  const KernelName& kernel_name(Symbol name);
  const RangeName& range_name(Symbol name);
  const HostName& host_name(Symbol name);

  void settle_share();
  StepRanges settle_steps();
  Course course_of(const StepRanges& marked, Computer computer) const;
  void deliver_course(Course course, const StepRanges& steps, int64_t origin_ns);
  void name_by_kernel(const Work& kernel);
  struct Delivery;
  void follow_host(Delivery& delivery);
  void read_host_spans(Delivery& delivery);
  void read_work(Delivery& delivery);
  void explain_idle_time(Delivery& delivery);
  std::optional<TracedGraph> run_passes(Delivery& delivery, Computer computer);
  void pass_on(const Work& work, Symbol step, int64_t origin_ns, Batcher<Span>& spans);
  [[nodiscard]] Span span_of(const Work& work, int64_t origin_ns) const;
  [[nodiscard]] std::optional<int32_t> busiest_device() const;
  void place_messages(const StepRanges& ranges, WorkRows& rows);
  bool admit(const Work& work, const PlausibleTimes& plausible);
  void deliver_measures(const StepRanges& steps, int64_t origin_ns);
  void report_losses(const std::string& path, const LostGraphs& graphs);
  void report(const std::string& path, const CaptureHints& hints, StepSource source, const MessageRows& rows);

  const RowRequest& request_;
  UserPatterns patterns_;
  UnmarkedSteps unmarked_;
  Evaluations evaluations_;
  std::optional<OperatorRows> operator_rows_;
  std::optional<LaunchOrder> order_;
  ByName<KernelName> kernel_names_;
  ByName<RangeName> range_names_;
  ByName<HostName> host_names_;

  std::optional<DeviceShare> share_;
  std::vector<std::pair<uint32_t, StepRange>> shared_steps_;  // By thread, until it is known whose that is.
  std::vector<StepRange> marked_steps_;
  Launches launches_;
  WorkByCorrelation device_work_;
  HostSpans host_spans_;
  MessageRequests requests_;
  Messages messages_;
  std::vector<Work> host_communication_;
  WorkByStart work_;
  std::optional<int32_t> first_device_;
  std::map<int32_t, double> compute_ns_;  // By device.
  std::map<uint32_t, size_t> streams_;    // Their numbers, by id.
  int64_t host_end_ns_ = 0;
  Interval recorded_{no_symbol, INT64_MAX, 0};  // From the first event to the last.
  bool has_operators_ = false;
  bool has_pattern_kernels_ = false;
};

}  // namespace rankfold
