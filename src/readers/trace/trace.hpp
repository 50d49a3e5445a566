#pragma once

#include "model/step_meter.hpp"
#include "model/step_windows.hpp"
#include "readers/format.hpp"
#include "support/external_sorter.hpp"

namespace rankfold {

/// What is known of a communication.
struct Message {
  Symbol kind = no_symbol;  // "nccl_allreduce", "MPI_Bcast"
  Symbol group = no_symbol;
  int32_t position = -1;     // Of this rank within the group.
  int32_t destination = -1;  // Likewise, of a send's receiver.
  double size_bytes = unknown;
};

struct TraceEvent {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t correlation = -1;  // Shared with the host call that launched it.
  Symbol name = no_symbol;
  int32_t device = -1;
  Activity activity = Activity::compute;
  Message message;
  const StepWindows::Window* window = nullptr;
};

struct HostCall {
  enum class Role : uint8_t {
    encloses_launch,  // A framework's annotation.
    precedes_launch,  // A library's call, which it may batch with others into one kernel.
    blocks,           // The host itself communicates, as in MPI.
  };
  Role role = Role::blocks;
  int64_t thread = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Message message;
};

/// How a profiler is told to record what a trace may lack.
struct CaptureHints {
  std::string_view steps;
  std::string_view sizes;
  std::string_view peers;
  std::string_view device_work;
};

/// "nccl_allgather" for "_allgather_base", "nccl:all_gather, op_id = 7" and "ncclAllGather".
std::string message_kind(std::string_view library, std::string_view name);

/// One process's events, added in any order, and the rows that follow from them. Device work belongs to the
/// step that launched it. Only steps and host annotations are held in memory.
class Trace {
 public:
  explicit Trace(const ReadRequest& request) : request_(request) {}

  /// Communication kernels are told by their names.
  void add_kernel(TraceEvent event);
  void add_copy(TraceEvent event);
  void add_launch(int64_t correlation, int64_t thread, int64_t time_ns) {
    launches_.add({correlation, thread, time_ns});
  }
  void add_host_call(const HostCall& call);
  /// Passes over the calls that only manage the library.
  void add_nccl_call(std::string_view name, const HostCall& call);
  /// Without a number, steps are counted.
  void add_step(std::string_view number, int64_t start_ns, int64_t end_ns);

  /// `origin_ns` is added to the events' times.
  void deliver(const std::string& path, const CaptureHints& hints, int64_t origin_ns = 0);

  BadValues bad;

 private:
  struct Launch {
    int64_t correlation;
    int64_t thread;
    int64_t time_ns;
  };
  struct Thread {
    std::vector<HostCall> annotations;
    std::vector<HostCall> library_calls;
    size_t launched_calls = 0;
  };

  bool is_sound(int64_t start_ns, int64_t end_ns);
  void number_steps();
  void join_launches();
  void describe(TraceEvent& kernel, const Launch* launch);

  const ReadRequest& request_;
  ExternalSorter<Launch, &Launch::correlation> launches_;
  ExternalSorter<TraceEvent, &TraceEvent::correlation> unjoined_;
  ExternalSorter<TraceEvent, &TraceEvent::start_ns> events_;
  std::map<int64_t, Thread> threads_;
  std::vector<StepWindows::Window> marked_steps_;
  StepWindows windows_;
  std::vector<std::optional<Activity>> activities_;  // By name.
  int32_t first_device_ = -1;
  bool has_device_work_ = false;
};

/// A capture that is read as a Trace. A fault costs all of its rows.
class TraceCapture : public Capture {
 public:
  void read(const ReadRequest& request) final;

 private:
  virtual void read_trace(Trace& trace, Symbols& symbols, Issues& issues) = 0;
};

}  // namespace rankfold
