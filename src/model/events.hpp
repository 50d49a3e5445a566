#pragma once

#include <cstdint>

#include "model/numbers.hpp"
#include "model/stream.hpp"
#include "model/symbols.hpp"

/// What a profiler records, in no vendor's terms: spans on tracks, and samples. Messages are in message.hpp.
namespace rankfold {

/// A host thread or a device stream.
struct Track {
  static constexpr int32_t unknown_device = -1;
  static constexpr int32_t host = -2;

  int32_t device = host;
  uint32_t id = 0;  // Of the thread or the stream.

  [[nodiscard]] bool is_host() const { return device == host; }
};

enum class Category : uint8_t {
  kernel,
  communication,
  copy,
  launch,  // And any other call of the device's runtime, but for the next two.
  synchronisation,
  allocation,
  operation,  // One of the framework's operators.
  frame,
  annotation,
  step,
};

struct Interval {
  Symbol step = no_symbol;  // As a Message names it. Readers of traces leave it to the derivation.
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  [[nodiscard]] int64_t duration_ns() const { return end_ns - start_ns; }
};

/// False for an unfinished event, and for times so late that their sums could overflow.
constexpr bool is_sound_span(int64_t start_ns, int64_t end_ns) {
  return start_ns > 0 && start_ns <= end_ns && end_ns < int64_t{1} << 62;
}

/// The spans of one track nest.
struct Span : Interval {
  Category category = Category::kernel;
  Symbol name = no_symbol;
  Track track;
  int64_t correlation = -1;  // Shared by device work and the host call that launched it.
};

struct Kernel : Span {
  static constexpr Stream stream = Stream::kernels;
  Symbol type = no_symbol;
  Symbol engine = no_symbol;
  Symbol input_shapes = no_symbol;
};

struct RuntimeCall : Span {
  static constexpr Stream stream = Stream::runtime_calls;
  Symbol layer = no_symbol;  // Of a runtime that has several: "acl", "node".
};

/// Anything that a device ran, with the host's calls that led to it; those are 0 where unknown.
/// These rows come after a capture's kernels and timeline messages.
struct Dispatch : Interval {
  static constexpr Stream stream = Stream::dispatches;
  Symbol engine = no_symbol;
  int64_t runtime_start_ns = 0;
  int64_t runtime_end_ns = 0;
  int64_t framework_end_ns = 0;
  bool is_launch = false;  // The runtime's call launched it, and is no copy and no record of an event.
  /// No queue lies between the framework and the runtime, so the framework's part ends where the call begins.
  bool is_direct = false;
};

/// A user's mark or range, by rising start. Times on the other layers are 0 where unknown.
struct Mark : Interval {
  static constexpr Stream stream = Stream::marks;
  Symbol message = no_symbol;
  bool is_range = false;
  int64_t thread = 0;
  int64_t framework_start_ns = 0;
  int64_t device_start_ns = 0;
  int64_t device_end_ns = 0;
  bool is_librarys = false;  // An operator, or a hook around the user's code.
};

/// A counter's value at one time. Its stream says which counter, and in what unit.
struct Sample {
  int64_t time_ns = 0;
  double value = unknown;
};

}  // namespace rankfold
