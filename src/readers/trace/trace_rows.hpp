#pragma once

#include "model/batcher.hpp"
#include "model/link_digest.hpp"
#include "readers/trace/trace.hpp"

namespace rankfold {

/// Makes the model's rows of a trace's events, which come in order of their start and know their steps.
class TraceRows {
 public:
  TraceRows(const ReadRequest& request, const StepWindows& windows, int64_t origin_ns);

  void add(const TraceEvent& event);
  /// For a send, and for any message that shows this rank's position in a group.
  void add_link(const Message& message, const StepWindows::Window* window);
  /// Without device work, a host computes whenever it does not communicate.
  void finish(bool has_device_work);

  uint64_t operation_count = 0;
  uint64_t link_count = 0;
  bool lacks_sizes = false;

 private:
  using StepNumber = std::optional<int64_t>;
  Symbol step_name(const StepWindows::Window* window);
  void add_operation(const TraceEvent& event);
  void add_work(const TraceEvent& event);
  Span span_of(const TraceEvent& event) {
    return {step_name(event.window), origin_ns_ + event.start_ns, origin_ns_ + event.end_ns};
  }

  Symbols& symbols_;
  BatchSink& sink_;
  const StepWindows& windows_;
  int64_t origin_ns_;
  Batcher<Operation> operations_;
  Batcher<Transfer> transfers_;
  Batcher<Kernel> kernels_;
  Batcher<Collective> collectives_;
  Batcher<LaunchedWork> work_;
  StreamSet streams_;
  LinkDigest links_;
  std::map<std::pair<StepNumber, int32_t>, StepMeter> meters_;  // By step and device.
  std::map<StepNumber, Symbol> step_names_;
  std::map<std::tuple<Symbol, Symbol, Symbol>, int64_t> ordinals_;  // By step, group and kind.
  std::map<std::pair<Symbol, Symbol>, int32_t> positions_;          // By step and group.
};

}  // namespace rankfold
