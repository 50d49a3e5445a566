#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "trace/host_vocabulary.hpp"
#include "trace/span_totals.hpp"
#include "trace/work.hpp"

namespace rankfold {

/// A time in which one thread does one thing in one place.
struct HostStretch {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Symbol place = no_symbol;
  uint32_t thread = 0;
  Cause cause = Cause::host_code;  // Of a device's idling meanwhile.
  bool is_between_calls = false;   // In no operator and no call of the runtime.
};

using HostStretches = ExternalSorter<HostStretch, &HostStretch::start_ns>;

/// Turns nested frames, ranges, operators and runtime calls into what each thread was doing, and sums their
/// times. A thread has no stretch while it is in none of them. Until deliver(), it leaves the request's
/// symbols and sink to another thread.
class HostActivity {
 public:
  HostActivity(const RowRequest& request, const StepRanges& ranges, bool wants_stretches)
      : symbols_(request.symbols),
        names_(request.symbols.texts()),
        ranges_(ranges),
        totals_(request, ranges),
        wants_stretches_(wants_stretches) {}

  /// By start. Returns true if the span serves something other than the job's work, such as its loader.
  bool add(const HostSpan& span);
  void finish();
  /// Delivers the sums, and fills `place_names`.
  void deliver();

  HostStretches stretches;
  std::vector<Symbol> place_names;  // The request's symbol for the place of a stretch.
  /// False if the capture has only the runtime's calls, and no frame, range or operator.
  bool has_context = false;
  /// If so, the capture shows where the host waits for its device, and the rest of its time is its own.
  bool has_blocking_calls = false;

 private:
  /// A name, and when its span began: of two, the later is the inner.
  struct Named {
    Symbol name = no_symbol;
    int64_t since_ns = 0;
  };
  /// A span, with what it inherits from those around it.
  struct Open {
    int64_t end_ns = 0;
    Symbol name = no_symbol;
    Cause own_cause = Cause::launch_overhead;  // Of a runtime call.
    std::optional<Cause> cause;
    Named users_place;
    Named library_place;  // What names the cause, or else the outermost.
    Named counted;        // The frame or range whose total this time goes to.
  };
  /// Each nests within itself only: a range begins in one frame and ends in another.
  enum Layer : uint8_t { frames, ranges, operators, calls, layer_count };
  struct Thread {
    std::array<std::vector<Open>, layer_count> stacks;
    int64_t now_ns = 0;
    HostStretch held;  // It may still grow.
    // Operators, which are most spans, change none of these.
    std::optional<Cause> cause;
    Symbol users_place = no_symbol;
    Symbol library_place = no_symbol;
    Symbol counted = no_symbol;

    [[nodiscard]] const Open& innermost(Layer layer) const;
    [[nodiscard]] Symbol inner_of(Named Open::*member) const;
    void take_in_change(Layer layer);
  };

  const vocabulary::HostMeaning& meaning_of(const HostSpan& span);
  [[nodiscard]] std::optional<Cause> cause_of(const HostSpan& span, std::optional<Cause> named) const;
  Symbol extended(Symbol place, Symbol name);
  Symbol find_extended(Symbol place, Symbol name);
  Symbol place_of(const Thread& thread);
  void advance(Thread& thread, int64_t time_ns);
  void note(Thread& thread, int64_t end_ns);
  StepRanges::Index step_at(int64_t time_ns);

  Symbols& symbols_;
  std::vector<std::string_view> names_;
  Symbols place_texts_;
  const StepRanges& ranges_;
  SpanTotals totals_;
  bool wants_stretches_;
  std::map<uint32_t, Thread> threads_;
  Thread* last_thread_ = nullptr;
  std::array<std::vector<std::optional<vocabulary::HostMeaning>>, layer_count> meanings_;  // By name.
  std::vector<std::pair<Symbol, Symbol>> last_places_;  // By name: an outer place, and its own in that.
  std::unordered_map<uint64_t, Symbol> places_;         // By outer place and name.
  StepRanges::Index last_step_ = StepRanges::none;
};

}  // namespace rankfold
