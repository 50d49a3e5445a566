#include "readers/ascend/memory_records.hpp"

#include <fmt/format.h>

#include "model/batcher.hpp"
#include "readers/ascend/rows.hpp"

namespace rankfold::ascend {

void MemoryRecords::read(ForeignDatabase& database, std::vector<StepRange> marked_steps) {
  if (!database.has_table("STRING_IDS")) return;
  BadValues counted_elsewhere;
  const StepRanges steps(std::move(marked_steps), counted_elsewhere);
  // The framework's own allocator; the other components are the graph engine, and the sum of the two.
  std::optional<int64_t> component;
  database.query("SELECT id FROM STRING_IDS WHERE value IN ('PTA', 'MindSpore')",
                 [&](const SqlRow& row) { component = row.integer(0); });
  std::map<std::pair<StepRanges::Index, int32_t>, Peak> peaks;
  database.scan("MEMORY_RECORD", {"component", "timestamp", "totalAllocated", "totalReserved", "deviceId"},
                [&](const SqlRow& row) {
                  if (row.integer(0) != component || row.integer(2) <= 0) return;
                  Peak& peak = peaks[{steps.containing(row.integer(1)),
                                      as_device(row.real_or(4, unknown)).value_or(Track::unknown_device)}];
                  peak.reserved_bytes = std::max(peak.reserved_bytes, row.integer(3));
                  if (row.integer(2) > peak.allocated_bytes)
                    std::tie(peak.allocated_bytes, peak.time_ns) = std::pair(row.integer(2), row.integer(1));
                });
  std::map<int64_t, std::optional<int64_t>> names;  // By the time of the allocation.
  for (const auto& [key, peak] : peaks) names[peak.time_ns];
  if (!names.empty() && database.has_table("OP_MEMORY")) {
    database.scan("OP_MEMORY", {"allocationTime", "name"}, [&](const SqlRow& row) {
      if (const auto found = names.find(row.integer(0)); found != names.end())
        found->second = integer_in(row, 1);
    });
  }
  for (auto& [key, peak] : peaks) {
    std::tie(peak.step_name, peak.device) = std::pair(steps.name_of(key.first), key.second);
    Peak& kept = peaks_.emplace_back(std::move(peak));
    if (const auto name = names[kept.time_ns]) {
      database.query(fmt::format("SELECT substr(value, 1, 1000) FROM STRING_IDS WHERE id = {}", *name),
                     [&](const SqlRow& row) { kept.operation = owned(row.text(0)); });
    }
  }
}

void MemoryRecords::deliver(const RowRequest& request) const {
  if (!request.streams.has(Stream::memory_peaks)) return;
  Batcher<MemoryPeak> rows(request.sink);
  for (Peak peak : peaks_) {
    peak.step = request.symbols.intern(peak.step_name);
    peak.location = request.symbols.intern(peak.operation);
    rows.add(peak);
  }
  rows.flush();
}

}  // namespace rankfold::ascend
