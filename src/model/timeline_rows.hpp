#pragma once

#include <cstdint>

#include "model/numbers.hpp"
#include "model/stream.hpp"
#include "model/symbols.hpp"

/// The rows of whole timelines, which only the summary modes ask for. A row's `step` is named as an
/// Operation's is. Unfinished events never get this far.
namespace rankfold {

struct Span {
  Symbol step = no_symbol;
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  [[nodiscard]] int64_t duration_ns() const { return end_ns - start_ns; }
};

/// False for an unfinished event, and for times so late that their sums could overflow.
constexpr bool is_sound_span(int64_t start_ns, int64_t end_ns) {
  return start_ns > 0 && start_ns <= end_ns && end_ns < int64_t{1} << 62;
}

struct Kernel : Span {
  static constexpr Stream stream = Stream::kernels;
  Symbol name = no_symbol;
  Symbol type = no_symbol;
  Symbol engine = no_symbol;
  Symbol input_shapes = no_symbol;
};

/// A collective, a send or a receive.
struct Collective : Span {
  static constexpr Stream stream = Stream::collectives;
  Symbol name = no_symbol;
  Symbol type = no_symbol;
  Symbol group_id = no_symbol;
  Symbol data_type = no_symbol;
  double size_bytes = unknown;
};

/// A call of the device's runtime.
struct ApiCall : Span {
  static constexpr Stream stream = Stream::api_calls;
  Symbol name = no_symbol;
};

enum class Activity : uint8_t { compute, communication, receive, memory };

/// A kernel, a communication or a copy, under the step that launched it.
struct LaunchedWork : Span {
  static constexpr Stream stream = Stream::launched_work;
  Activity activity = Activity::compute;
  Symbol name = no_symbol;  // Of a communication only, as is the next.
  Symbol group_id = no_symbol;
};

/// Anything that a device ran, with the host's calls that led to it; those are 0 where unknown.
/// These rows come after a capture's kernels and collectives.
struct Dispatch : Span {
  static constexpr Stream stream = Stream::dispatches;
  Symbol engine = no_symbol;
  int64_t runtime_start_ns = 0;
  int64_t runtime_end_ns = 0;
  int64_t framework_end_ns = 0;
};

/// A user's mark or range, by rising start. Times on the other layers are 0 where unknown.
struct Mark : Span {
  static constexpr Stream stream = Stream::marks;
  Symbol message = no_symbol;
  bool is_range = false;
  int64_t thread = 0;
  int64_t framework_start_ns = 0;
  int64_t device_start_ns = 0;
  int64_t device_end_ns = 0;
};

/// A step as the host marked it.
struct HostStep : Span {
  static constexpr Stream stream = Stream::host_steps;
};

struct Frequency {
  static constexpr Stream stream = Stream::frequencies;
  int64_t mhz = 0;
};

}  // namespace rankfold
