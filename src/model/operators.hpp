#pragma once

#include "model/events.hpp"
#include "model/message.hpp"

/// Rows that tie a device's work to the framework's operators.
namespace rankfold {

/// A kernel or a communication. In a job without devices, an outermost operator.
struct Task : Kernel {
  static constexpr Stream stream = Stream::tasks;

  /// What only some profilers record. Unknown numbers are -1.
  struct Details {
    Symbol input_formats = no_symbol;
    Symbol input_types = no_symbol;
    Symbol output_shapes = no_symbol;
    Symbol output_formats = no_symbol;
    Symbol output_types = no_symbol;
    Symbol state = no_symbol;
    int64_t blocks = -1;
    int64_t mix_blocks = -1;
    int64_t model = -1;
    int64_t stream = -1;
    int64_t context = -1;
    int64_t id = -1;
  };

  /// The operator that launched it. Without one it is the launch, unnamed; without that, its times are 0.
  Span origin;
  Details details;
  int64_t key = -1;  // By which counters name it.
};

/// These rows come after a capture's tasks.
struct TaskCounter {
  static constexpr Stream stream = Stream::task_counters;
  int64_t key = -1;
  Symbol name = no_symbol;
  double value = unknown;
};

/// A backward operator, and the forward one whose gradient it computes.
struct AutogradLink : Span {
  static constexpr Stream stream = Stream::autograd_links;
  Span forward;
};

/// An operator or a range whose floating-point operations are known.
struct CountedCall : Span {
  static constexpr Stream stream = Stream::counted_calls;
  double flops = unknown;
  Symbol shapes = no_symbol;
  Symbol data_type = no_symbol;
  int32_t device = Track::host;
  int64_t device_ns = 0;         // Of its kernels; in a job without devices, its own time.
  double peak_tflops = unknown;  // Of its device, for its type.
};

/// The most that a device's allocator had handed out in one step.
struct MemoryPeak {
  static constexpr Stream stream = Stream::memory_peaks;
  Symbol step = no_symbol;
  int32_t device = Track::host;
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;  // The most in that step. 0 if unknown, as is the capacity.
  int64_t capacity_bytes = 0;
  Symbol location = no_symbol;
};

/// A communication that only a user's mark describes.
struct MarkedMessage : Message {
  static constexpr Stream stream = Stream::marked_messages;
  int64_t connection = -1;
  double element_count = unknown;
};

}  // namespace rankfold
