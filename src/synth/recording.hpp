#pragma once

#include "model/batches.hpp"
#include "model/step_meter.hpp"
#include "synth/simulation.hpp"

namespace rankfold::synth {

/// "allReduce" for "hcom_allReduce__612_0_1" and for "allReduce".
std::string_view call_in(std::string_view operation_name);
bool is_point_to_point(Text operation_name);

/// What a profiler on one rank would have recorded of a simulation.
struct Recording {
  Recording(const Simulation& simulation, Rank rank);

  struct Span {
    Activity activity;
    int64_t start_ns;
    int64_t end_ns;
    Symbol name = no_symbol;
    const Group* group = nullptr;
    double size_mb = 0;
    Rank peer = 0;
    std::string_view kernel_type;
    std::string_view call;  // "allReduce", "send"
    bool is_batched_send = false;
    bool is_batched_receive = false;
    int64_t launch_ns = 0;
  };

  struct HostSpan {
    int64_t start_ns;
    int64_t end_ns;
    Cause cause;
  };

  const JobSpec& spec;
  Rank rank;
  int32_t device;
  Host host;
  std::vector<Group> groups;

  Symbols symbols;
  std::vector<OperationRow> operations;
  std::vector<Transfer> transfers;  // Two for each operation, in the same order.
  std::vector<Link> links;          // Of single operations; the PyTorch profiler reduces them.
  std::vector<Step> steps;
  std::vector<Span> timeline;  // By start.
  std::vector<std::pair<int64_t, int64_t>> step_windows_ns;
  std::vector<HostSpan> host_pauses;

  [[nodiscard]] std::string distributed_args_json() const;
  [[nodiscard]] std::string parallel_group_info_json() const;
  /// One window over the whole timeline.
  [[nodiscard]] StepTimes whole_capture() const;
};

}  // namespace rankfold::synth
