#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/numbers.hpp"
#include "model/probe.hpp"
#include "model/symbols.hpp"
#include "model/timeline_rows.hpp"

/// What a capture holds, in no vendor's terms. Readers produce it and analyses consume it.
namespace rankfold {

/// One collective, send or receive, as one rank saw it.
struct Operation {
  static constexpr Stream stream = Stream::operations;
  Symbol step = no_symbol;  // "step13", or "step" for a capture without step markers.
  Symbol name = no_symbol;
  Symbol group = no_symbol;
  double start_us = unknown;  // On the rank's own clock.
  double elapsed_ms = unknown;
  double transit_ms = unknown;
  double wait_ms = unknown;
  double synchronization_ms = unknown;
  double idle_ms = unknown;

  [[nodiscard]] double wait_ratio() const {
    return round_to_4_decimals(quotient(wait_ms, wait_ms + transit_ms));
  }
  [[nodiscard]] double synchronization_ratio() const {
    return round_to_4_decimals(quotient(synchronization_ms, synchronization_ms + transit_ms));
  }
};

/// The packages of one size that an operation moved over one transport. The size, time and
/// bandwidth are those of the whole transport, and repeat for each package size.
struct Transfer {
  static constexpr Stream stream = Stream::transfers;
  Symbol step = no_symbol;
  Symbol name = no_symbol;
  Symbol group = no_symbol;
  Symbol transport = no_symbol;
  double size_mb = unknown;
  double transit_ms = unknown;
  double bandwidth_gb_per_s = unknown;
  double large_packet_ratio = unknown;
  double package_mb = unknown;
  double package_count = unknown;
  double package_total_ms = unknown;
};

/// Traffic between two members of a group, which are numbered within that group.
struct Link {
  static constexpr Stream stream = Stream::links;
  /// As the destination: this is no link, and only says that the source is this rank.
  static constexpr int32_t nowhere = -1;
  Symbol step = no_symbol;
  Symbol name = no_symbol;  // A kind and a statistic: "allreduce-top1", "allreduce-total".
  Symbol group = no_symbol;
  Symbol transport = no_symbol;
  Symbol operation = no_symbol;  // The operation that the statistic picked.
  int32_t source = 0;
  int32_t destination = 0;
  double size_mb = unknown;
  double transit_ms = unknown;
};

/// Where one device's step went.
struct StepTimes {
  double computing_us = unknown;
  double exposed_communication_us = unknown;
  double overlapped_us = unknown;
  double communication_us = unknown;
  double free_us = unknown;
  double stage_us = unknown;
  double bubble_us = unknown;
  double exposed_without_receive_us = unknown;
  double preparing_us = unknown;
  double memory_only_us = unknown;  // The part of `free_us` with a copy running.
  double host_step_us = unknown;

  [[nodiscard]] double duration_us() const { return computing_us + exposed_communication_us + free_us; }
};

/// The members of StepTimes in the order of every table and file that holds them.
constexpr std::array step_time_fields{&StepTimes::computing_us,  &StepTimes::exposed_communication_us,
                                      &StepTimes::overlapped_us, &StepTimes::communication_us,
                                      &StepTimes::free_us,       &StepTimes::stage_us,
                                      &StepTimes::bubble_us,     &StepTimes::exposed_without_receive_us,
                                      &StepTimes::preparing_us};

/// Their headings in CSV files.
constexpr std::array<std::string_view, step_time_fields.size()> step_time_headings{
    "Computing",  "Communication(Not Overlapped)",
    "Overlapped", "Communication",
    "Free",       "Stage",
    "Bubble",     "Communication(Not Overlapped and Exclude Receive)",
    "Preparing"};

struct Step {
  static constexpr Stream stream = Stream::steps;
  Symbol step = no_symbol;  // "13", or none for a capture without step markers.
  std::optional<int32_t> device;
  StepTimes times;
  bool is_outside_steps = false;
};

/// A thread or a worker, over the whole capture.
struct Worker {
  static constexpr Stream stream = Stream::workers;
  Symbol name = no_symbol;
  double busy_us = unknown;
  double wait_us = unknown;
  double overhead_us = unknown;
  double total_us = unknown;
  double tasks = unknown;
  double spin_us = unknown;      // Part of the overhead,
  double mpi_wait_us = unknown;  // and part of that.
};

/// A function or a kernel, over the whole capture.
struct Function {
  static constexpr Stream stream = Stream::functions;
  Symbol name = no_symbol;
  double calls = unknown;
  double time_us = unknown;
};

/// Receives one capture's batches, on one thread.
class BatchSink {
 public:
  virtual ~BatchSink() = default;
  virtual void consume(std::span<const Operation> /*batch*/) {}
  virtual void consume(std::span<const Transfer> /*batch*/) {}
  virtual void consume(std::span<const Link> /*batch*/) {}
  virtual void consume(std::span<const Step> /*batch*/) {}
  virtual void consume(std::span<const Worker> /*batch*/) {}
  virtual void consume(std::span<const Function> /*batch*/) {}
  virtual void consume(std::span<const Kernel> /*batch*/) {}
  virtual void consume(std::span<const Collective> /*batch*/) {}
  virtual void consume(std::span<const ApiCall> /*batch*/) {}
  virtual void consume(std::span<const LaunchedWork> /*batch*/) {}
  virtual void consume(std::span<const Dispatch> /*batch*/) {}
  virtual void consume(std::span<const Mark> /*batch*/) {}
  virtual void consume(std::span<const HostStep> /*batch*/) {}
  virtual void consume(std::span<const Frequency> /*batch*/) {}
  virtual void consume(std::span<const Probed> /*batch*/) {}
  virtual void consume(std::span<const MemorySample> /*batch*/) {}
  /// The file behind `stream` turned out damaged: forget its batches. Another file may start it afresh.
  virtual void discard(Stream stream) = 0;
};

}  // namespace rankfold
