#include <fmt/core.h>

#include "analyses/analysis.hpp"
#include "analyses/modes/statistics.hpp"
#include "model/mode_schema.hpp"
#include "support/text.hpp"

namespace rankfold::modes {
namespace {

constexpr std::array layer_tables{&schema::marks_framework, &schema::marks_runtime, &schema::marks_device};
constexpr size_t runtime_layer = 1;

struct MarkedRange {
  std::string name;
  int64_t step = 0;
  std::array<double, layer_tables.size()> durations_ns{};
  std::array<double, layer_tables.size()> percentages{};
  std::pair<Rank, size_t> origin;  // With the place among that rank's.

  static auto fields(auto& self) {
    return std::tie(self.name, self.step, self.durations_ns, self.percentages, self.origin);
  }
};

double between_ns(int64_t start_ns, int64_t end_ns) {
  return start_ns == 0 || end_ns == 0 ? unknown : static_cast<double>(end_ns - start_ns);
}

/// Pairs of marks, and then ranges.
std::vector<MarkedRange> ranges_of(const std::vector<Mark>& marks, const Symbols& symbols, BadValues& bad) {
  std::vector<MarkedRange> pairs;
  std::vector<MarkedRange> ranges;
  std::map<std::pair<int64_t, std::string_view>, std::vector<const Mark*>> open;
  const auto step_of = [&](const Mark& mark) { return step_number(symbols[mark.step]).value_or(0); };
  for (const Mark& mark : marks) {
    const std::string_view message = symbols[mark.message].value_or("");
    if (mark.is_range) {
      ranges.push_back({std::string(message),
                        step_of(mark),
                        {unknown, static_cast<double>(mark.duration_ns()),
                         between_ns(mark.device_start_ns, mark.device_end_ns)}});
    } else if (const Text opened = between(message, "", "_start")) {
      open[{mark.thread, *opened}].push_back(&mark);
    } else if (const Text closed = between(message, "", "_stop")) {
      std::vector<const Mark*>& starts = open[{mark.thread, *closed}];
      if (starts.empty()) {
        bad.add("a mark", message, "which has no start");
        continue;
      }
      const Mark& start = *starts.back();
      starts.pop_back();
      pairs.push_back({std::string(*closed),
                       step_of(start),
                       {between_ns(start.framework_start_ns, mark.framework_start_ns),
                        between_ns(start.start_ns, mark.start_ns),
                        between_ns(start.device_start_ns, mark.device_start_ns)}});
    }
  }
  for (const auto& [key, starts] : open) {
    if (!starts.empty()) bad.add("a mark", key.second, "which has no stop");
  }
  append(pairs, std::move(ranges));
  return pairs;
}

void name_and_weigh(std::vector<MarkedRange>& ranges, Rank rank) {
  std::map<std::pair<int64_t, std::string>, std::pair<size_t, size_t>>
      repeats;  // How many there are, and were named.
  std::array<double, layer_tables.size()> sums_ns{};
  for (const MarkedRange& range : ranges) {
    ++repeats[{range.step, range.name}].first;
    for (size_t layer = 0; layer < sums_ns.size(); ++layer)
      accumulate(sums_ns.at(layer), range.durations_ns.at(layer));
  }
  size_t place = 0;
  for (MarkedRange& range : ranges) {
    auto& [count, named] = repeats[{range.step, range.name}];
    if (count > 1) range.name += fmt::format("_{}", named++);
    for (size_t layer = 0; layer < sums_ns.size(); ++layer)
      range.percentages.at(layer) = quotient(range.durations_ns.at(layer), sums_ns.at(layer)) * 100;
    range.origin = {rank, place++};
  }
}

void add_layer_statistics(RowSink& rows, size_t layer, const std::vector<const MarkedRange*>& ranges) {
  Durations durations;
  std::map<double, Rank> lowest_ranks;  // By duration.
  for (const MarkedRange* range : ranges) {
    const double duration_ns = range->durations_ns.at(layer);
    if (!is_known(duration_ns)) continue;
    durations.push_back(static_cast<int64_t>(duration_ns));
    Rank& lowest = lowest_ranks.try_emplace(duration_ns, range->origin.first).first->second;
    lowest = std::min(lowest, range->origin.first);
  }
  if (durations.empty()) return;
  const Statistics statistics = describe(durations);
  add_statistics(rows, {ranges.front()->name}, statistics,
                 {lowest_ranks.begin()->second, lowest_ranks.rbegin()->second,
                  quotient(statistics.greatest_ns - statistics.third_quartile_ns, statistics.sum_ns) * 100,
                  ranges.front()->step});
}

/// The table of marks is numbered across ranks, so this mode alone gathers its rows at the root.
class MstxSum final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Mark>>([this, rank](const std::vector<Mark>& marks) {
      BadValues bad;
      std::vector<MarkedRange> ranges = ranges_of(marks, rank.symbols, bad);
      name_and_weigh(ranges, rank.rank);
      own_.add_all(std::move(ranges));
      report_bad_values(bad, "marks", rank, run_.issues);
    });
  }

  void combine() override {
    all_ = gather_sorted(run_, own_, [](const MarkedRange& a, const MarkedRange& b) {
      return std::tie(b.percentages[runtime_layer], a.origin) <
             std::tie(a.percentages[runtime_layer], b.origin);
    });
  }

  void finish(TableStore& tables) override {
    std::map<std::pair<int64_t, std::string_view>, std::vector<const MarkedRange*>> by_name;
    write_rows(tables, schema::marks, 0, [&](RowSink& rows) {
      for (const MarkedRange& range : all_) {
        const auto& [name, step, durations_ns, percentages, origin] = range;
        rows.add({&range - all_.data(), name, durations_ns[0], percentages[0], durations_ns[1],
                  percentages[1], durations_ns[2], percentages[2], origin.first, step});
        by_name[{step, name}].push_back(&range);
      }
    });
    for (size_t layer = 0; layer < layer_tables.size(); ++layer) {
      write_rows(tables, *layer_tables.at(layer), 0, [&](RowSink& rows) {
        for (const auto& [key, ranges] : by_name) add_layer_statistics(rows, layer, ranges);
      });
    }
  }

 private:
  Collector<MarkedRange> own_;
  std::vector<MarkedRange> all_;
};

}  // namespace

}  // namespace rankfold::modes

namespace rankfold {

extern const AnalysisKind mstx_sum_mode{
    .modes = {"mstx_sum"},
    .tables = {&schema::marks, &schema::marks_framework, &schema::marks_runtime, &schema::marks_device},
    .streams = {Stream::marks},
    .required_streams = {Stream::marks},
    .make = make_analysis<modes::MstxSum>};

}  // namespace rankfold
