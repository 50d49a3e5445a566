#include "trace/memory_rows.hpp"

#include "model/batcher.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/host_vocabulary.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {

bool MemoryRows::find_peaks(const StepRanges& steps, bool has_devices) {
  std::map<std::pair<StepRanges::Index, int32_t>, Peak> peaks;
  for (auto states = states_.read(); const AllocatorState* state = states.next();) {
    const StepRanges::Index step = steps.containing(state->time_ns);
    Peak& peak = peaks.try_emplace({step, state->device}, Peak{*state, step}).first->second;
    const int64_t reserved_bytes = std::max(peak.reserved_bytes, state->reserved_bytes);
    if (state->allocated_bytes > peak.allocated_bytes) peak = {*state, step};
    peak.reserved_bytes = reserved_bytes;
  }
  // A few scalars on the host say nothing of a job whose tensors are on devices.
  if (has_devices &&
      std::all_of(peaks.begin(), peaks.end(), [](auto& entry) { return entry.first.second == Track::host; }))
    return false;
  for (const auto& [key, peak] : peaks) peaks_.push_back(peak);
  sort_by(peaks_, &Peak::time_ns);
  return !peaks_.empty();
}

void MemoryRows::locate(const HostSpan& span, const Symbols& symbols) {
  auto peak = std::partition_point(peaks_.begin(), peaks_.end(),
                                   [&](const Peak& each) { return each.time_ns < span.start_ns; });
  for (; peak != peaks_.end() && peak->time_ns <= span.end_ns; ++peak) {
    if (peak->thread != span.thread) continue;
    const std::string_view name = symbols[span.name].value_or("");
    if (span.category == Category::operation) {
      if (peak->operation == no_symbol && !name.starts_with("autograd::")) peak->operation = span.name;
    } else if (vocabulary::host_meaning(span.category, name).is_users || vocabulary::module_named(name)) {
      peak->place = span.name;
    }
  }
}

void MemoryRows::deliver(const RowRequest& request, const StepRanges& steps) {
  Symbols& symbols = request.symbols;
  Batcher<MemoryPeak> rows(request.sink);
  for (const Peak& peak : peaks_) {
    std::vector<std::string> words;
    for (const Symbol name : {peak.operation, peak.place}) {
      if (name != no_symbol) words.emplace_back(symbols[name].value_or(""));
    }
    rows.add({symbols.intern(steps.name_of(peak.step)), peak.device, peak.allocated_bytes,
              peak.reserved_bytes, capacities_bytes[peak.device],
              words.empty() ? no_symbol : symbols.intern(join(words, " in "))});
  }
  rows.flush();
}

}  // namespace rankfold
