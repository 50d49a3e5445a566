#pragma once

#include <functional>
#include <span>

#include "input/json_stream.hpp"
#include "model/events.hpp"

/// Picks what matters from the elements of `traceEvents`. That needs nothing of a capture, so any thread can.
namespace rankfold::kineto {

/// An event's `args`, as they are written.
struct Arguments {
  enum Key : uint8_t {
    correlation,
    device,
    grid,
    collective,
    in_elements,
    out_elements,
    in_splits,
    out_splits,
    type,
    group,
    group_ranks,
    sequence,
    source,
    destination,
    dimensions,
    input_types,
    inputs,
    autograd_number,
    allocated,
    reserved,
    memory_device,
    memory_kind,
    source_stream,
    event_record,
    rank,
    count
  };
  static constexpr auto entries =
      std::to_array<JsonKeys::Entry>({{"correlation", correlation},
                                      {"device", device},
                                      {"grid", grid},
                                      {"Collective name", collective},
                                      {"In msg nelems", in_elements},
                                      {"Out msg nelems", out_elements},
                                      {"In split size", in_splits},
                                      {"Out split size", out_splits},
                                      {"dtype", type},
                                      {"Process Group Name", group},
                                      {"Process Group Ranks", group_ranks},
                                      {"Seq", sequence},
                                      {"Src Rank", source},
                                      {"Dst Rank", destination},
                                      {"Input Dims", dimensions},
                                      {"Input type", input_types},
                                      {"Concrete Inputs", inputs},
                                      {"Sequence number", autograd_number},
                                      {"Total Allocated", allocated},
                                      {"Total Reserved", reserved},
                                      {"Device Id", memory_device},
                                      {"Device Type", memory_kind},
                                      {"wait_on_stream", source_stream},
                                      {"wait_on_cuda_event_record_corr_id", event_record},
                                      {"rank", rank, /*keeps_case=*/true}});
  static constexpr JsonKeys keys{entries};
  std::array<std::string_view, count> texts;
};

inline constexpr Arguments no_arguments{};

struct Event {
  Span span;  // Without its name, which takes the capture's symbols.
  bool is_span = false;
  double block_count = unknown;
  std::string_view name;
  std::string_view process;
  std::string_view malformed;  // All of it, if it is no object.
  const Arguments* arguments = &no_arguments;

  std::string_view operator[](Arguments::Key key) const { return arguments->texts[key]; }
};

struct WantedEvents {
  std::string_view only_label;   // Of a file that holds several ranks, as rank_label() gives it.
  bool wants_sequences = false;  // Of operators, as are the next.
  bool wants_shapes = false;
};

/// The events last until `pass_on` returns.
std::unique_ptr<ElementBatch> make_event_batch(const WantedEvents& wanted,
                                               std::function<void(std::span<const Event>)> pass_on);

/// Tools that merge ranks' traces into one file label each event: TraceLens with the argument `rank`, and
/// SGLang with a start such as "[TP01-PP00]" to its process id. Empty if it has no label.
std::string_view rank_label(std::string_view process, std::string_view rank_argument);
/// Exactly, since a double holds microseconds since 1970 only to a quarter. Negative if it is no time.
int64_t nanoseconds_in(std::string_view microseconds);
/// Also "2.0", as a tool that rewrites the file may leave it. -1 for anything else.
int64_t whole_number_in(std::string_view text, int64_t most = INT64_MAX / 2);
int32_t small_number_in(std::string_view text);
/// The product of the first list in "[[8, 1024], ...]". A single number has no dimensions.
double first_tensor_elements(std::string_view dimensions);

}  // namespace rankfold::kineto
