#pragma once

#include <map>

#include "model/step_meter.hpp"
#include "trace/busy_sweep.hpp"
#include "trace/launch_join.hpp"
#include "trace/message_rows.hpp"
#include "trace/step_tiling.hpp"

namespace rankfold {

/// What does a capture's computing.
enum class Computer : uint8_t { devices, operators, host_outside_calls };

/// Makes the model's rows of a capture's work, which comes by start.
class WorkRows {
 public:
  /// `origin_ns` is added to all times.
  WorkRows(const RowRequest& request, const StepRanges& ranges, Messages& messages, Computer computer,
           int64_t origin_ns);

  /// Returns its step.
  StepRanges::Index add(Work work);
  void add_link(Message library_call);
  Symbol step_name(StepRanges::Index step) {
    Symbol& name = step_names_[step + 1];
    if (name == no_symbol) name = request_.symbols.intern(ranges_.name_of(step));
    return name;
  }
  /// `launches` are by step, or empty.
  void finish(const std::vector<StepLaunches>& launches);

  MessageRows message_rows;
  /// By message of a device: the time that no computing hides. Where several run, the first to end has it.
  std::vector<float> exposed_us;
  bool has_lost_graphs = false;
  bool has_only_tasks = false;        // As the EventLog says.
  std::vector<StepBounds> own_steps;  // Inferred ones, or one window, in place of the ranges.

 private:
  using Index = StepRanges::Index;
  struct OpenMessage {
    uint32_t index;
    bool is_on_host;
    Interval longest_pause;  // In computing.
  };

  [[nodiscard]] Index step_by_time(const Work& work) const;
  void note_times(const Work& work);
  void add_messages(const Work& work);
  void add_span(const Work& work);
  BusySweep& sweep_of(int32_t device, int64_t start_ns);
  void add_busy_time(BusyTime busy);
  void share_exposure(const BusyTime& busy);
  void close(const OpenMessage& open);
  void deliver_messages();
  void deliver_step_times();
  void mark_flaws(const std::vector<StepLaunches>& launches);
  void deliver_bounds();

  const RowRequest& request_;
  const StepRanges& ranges_;
  Messages& messages_;
  Computer computer_;
  int64_t origin_ns_;
  Batcher<Kernel> kernels_;
  Batcher<Span> launched_work_;
  Batcher<BusyTime> busy_times_;
  std::vector<Symbol> step_names_;                         // By step, from `none` on.
  std::map<std::pair<Index, int32_t>, StepMeter> meters_;  // By step and device.
  std::map<int32_t, BusySweep> sweeps_;                    // By device.
  std::vector<StepWork> steps_;
  std::vector<uint64_t> placed_by_time_counts_;  // By step.
  std::vector<Work> communication_;              // By start.

  std::vector<OpenMessage> open_messages_;
  Work last_launched_;
  int64_t first_start_ns_ = 0;
  int64_t busy_until_ns_ = 0;
  int64_t worked_ns_ = 0;
  Index first_step_ = StepRanges::none;       // The first with work.
  std::vector<int64_t> unexplained_idle_ns_;  // By step: with launched work waiting.
};

}  // namespace rankfold
