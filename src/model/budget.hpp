#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "model/steps.hpp"
#include "model/stream.hpp"
#include "model/symbols.hpp"

/// Every microsecond of a step has one cause. docs/budget.md says how each is known.
namespace rankfold {

enum class Cause : uint8_t {
  compute,
  transfer,
  wait,
  communication,  // That cannot be split into the two.
  copy,
  data_loading,
  garbage_collection,
  checkpoint,
  mpi_io,
  synchronisation,
  allocation,
  compilation,
  launch_overhead,
  host_code,
  unknown,
};

constexpr auto cause_names =
    std::to_array<std::string_view>({"compute", "transfer", "wait", "communication", "copy", "data_loading",
                                     "garbage_collection", "checkpoint", "mpi_io", "synchronisation",
                                     "allocation", "compilation", "launch_overhead", "host_code", "unknown"});

constexpr std::string_view name_of(Cause cause) { return cause_names.at(static_cast<size_t>(cause)); }

constexpr Cause cause_named(std::string_view name) {
  const auto* found = std::find(cause_names.begin(), cause_names.end(), name);
  return found == cause_names.end() ? Cause::unknown : static_cast<Cause>(found - cause_names.begin());
}

/// Why a device neither computes nor communicates.
inline constexpr std::array idle_causes{Cause::copy,       Cause::data_loading, Cause::garbage_collection,
                                        Cause::checkpoint, Cause::mpi_io,       Cause::synchronisation,
                                        Cause::allocation, Cause::compilation,  Cause::launch_overhead,
                                        Cause::host_code,  Cause::unknown};

template <class Value>
struct ByCause {
  std::array<Value, cause_names.size()> values{};

  Value& operator[](Cause cause) { return values[static_cast<size_t>(cause)]; }
  const Value& operator[](Cause cause) const { return values[static_cast<size_t>(cause)]; }
  bool operator==(const ByCause&) const = default;
};

/// Between the names of a place, which run from the outermost frame or range to the innermost.
constexpr char place_separator = '\n';

/// A time in which a rank's busiest device neither computes nor communicates. They come by start.
struct IdleTime {
  static constexpr Stream stream = Stream::idle_times;

  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Symbol place = no_symbol;
  uint32_t earlier_message_count = 0;  // Equal for those that no communication lies between.
  Cause cause = Cause::unknown;
  bool is_dispatch = false;  // In a job without devices: the short way from one operator to the next.
};

enum class SpanKind : uint8_t { kernel, operation, frame, layer };
constexpr auto span_kind_names = std::to_array<std::string_view>({"kernel", "operator", "frame", "layer"});

constexpr std::string_view name_of(SpanKind kind) { return span_kind_names.at(static_cast<size_t>(kind)); }

/// Time in one kernel, operator, frame or layer, less that in others of its kind within it. Rows that share a
/// step, a kind and a name add up.
struct SpanTotal {
  static constexpr Stream stream = Stream::span_totals;

  int64_t time_ns = 0;
  uint32_t call_count = 0;
  StepId step = unmarked_step;
  Symbol name = no_symbol;
  SpanKind kind = SpanKind::kernel;
  float block_count = 0;  // In the grids of its kernels; 0 if unknown.
};

}  // namespace rankfold
