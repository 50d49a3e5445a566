#include <fmt/format.h>

#include <bit>
#include <mutex>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "parallel/shuffle.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "tables/modes/statistics.hpp"

namespace rankfold::modes {
namespace {

constexpr std::array layer_tables{&schema::marks_framework, &schema::marks_runtime, &schema::marks_device};
constexpr size_t runtime_layer = 1;

struct MarkedRange {
  std::string name;
  int64_t step = 0;
  std::array<double, layer_tables.size()> durations_ns{};
  std::array<double, layer_tables.size()> percentages{};
  Rank rank = 0;

  static auto fields(auto& self) {
    return std::tie(self.name, self.step, self.durations_ns, self.percentages, self.rank);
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

  for (MarkedRange& range : ranges) {
    auto& [count, named] = repeats[{range.step, range.name}];
    if (count > 1) range.name += fmt::format("_{}", named++);
    for (size_t layer = 0; layer < sums_ns.size(); ++layer)
      range.percentages.at(layer) = quotient(range.durations_ns.at(layer), sums_ns.at(layer)) * 100;
    range.rank = rank;
  }
}

void add_layer_statistics(RowSink& rows, size_t layer, const std::vector<const MarkedRange*>& ranges) {
  Durations durations;
  std::map<double, Rank> lowest_ranks;  // By duration.
  for (const MarkedRange* range : ranges) {
    const double duration_ns = range->durations_ns.at(layer);
    if (!is_known(duration_ns)) continue;
    durations.push_back(static_cast<int64_t>(duration_ns));
    Rank& lowest = lowest_ranks.try_emplace(duration_ns, range->rank).first->second;
    lowest = std::min(lowest, range->rank);
  }
  if (durations.empty()) return;
  const Statistics statistics = describe(durations);
  add_statistics(rows, {ranges.front()->name}, statistics,
                 {lowest_ranks.begin()->second, lowest_ranks.rbegin()->second,
                  quotient(statistics.greatest_ns - statistics.third_quartile_ns, statistics.sum_ns) * 100,
                  ranges.front()->step});
}

double weight_of(const MarkedRange& range) { return known_or(range.percentages[runtime_layer], -HUGE_VAL); }

/// Keys sort as falling weights do, and each covers a sixteenth of a factor of two.
std::string key_of_weight(double weight) {
  const auto bits = std::bit_cast<uint64_t>(weight + 0.0);
  return fmt::format("{:04x}", (weight < 0 ? bits : ~bits << 1U >> 1U) >> 48U);
}

std::vector<MarkedRange> ranges_in(const Shuffle::Bucket& bucket) {
  std::vector<MarkedRange> ranges;
  for (const Shuffle::Record& record : bucket.records)
    append(ranges, unpack<std::vector<MarkedRange>>(record.bytes.read()));
  return ranges;
}

/// The table of marks is numbered across ranks by falling weight. So rows are brought together by weight, and
/// the root learns only how many each class of weights has.
class MstxSum final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Mark>>([this, rank](const std::vector<Mark>& marks) {
      BadValues bad;
      std::vector<MarkedRange> ranges = ranges_of(marks, rank.symbols, bad);
      name_and_weigh(ranges, rank.rank);
      report_bad_values(bad, "marks", rank, run_.issues, /*is_of_modes=*/true);
      std::map<std::string, std::vector<MarkedRange>> by_weight;
      std::map<int64_t, std::vector<MarkedRange>> by_step;
      for (const MarkedRange& range : ranges) {
        by_weight[key_of_weight(weight_of(range))].push_back(range);
        by_step[range.step].push_back(range);
      }
      for (const auto& [step, own] : by_step)
        by_step_.add(fmt::format("{:016x}", static_cast<uint64_t>(step) ^ uint64_t{1} << 63U), rank.rank,
                     pack(own));
      for (const auto& [key, own] : by_weight) by_weight_.add(key, rank.rank, pack(own));
      const std::lock_guard lock(mutex_);
      for (const auto& [key, own] : by_weight) first_numbers_[key] += std::ssize(own);
    });
  }

  void combine() override {
    weight_classes_ = by_weight_.shuffle_by_key(run_.processes);
    steps_ = by_step_.shuffle_by_key(run_.processes);
    first_numbers_ = broadcast(
        run_.processes, reduce(run_.processes, std::move(first_numbers_), [](auto& counts, const auto& more) {
          for (const auto& [key, count] : more) counts[key] += count;
        }));
    int64_t count_before = 0;
    for (auto& [key, count] : first_numbers_) count_before += std::exchange(count, count_before);
  }

  void finish(TableStore& tables) override {
    run_.workers.for_each(weight_classes_.size(),
                          [&](size_t index) { write_marks(weight_classes_[index], tables); });
    run_.workers.for_each(steps_.size(), [&](size_t index) { write_statistics(steps_[index], tables); });
  }

 private:
  void write_marks(const Shuffle::Bucket& bucket, TableStore& tables) const {
    std::vector<MarkedRange> ranges = ranges_in(bucket);
    sort_items(ranges,
               [](const MarkedRange& a, const MarkedRange& b) { return weight_of(a) > weight_of(b); });
    write_rows(tables, schema::marks, bucket.position, [&](RowSink& rows) {
      int64_t number = first_numbers_.at(bucket.key);
      for (const auto& [name, step, durations_ns, percentages, rank] : ranges)
        rows.add({number++, name, durations_ns[0], percentages[0], durations_ns[1], percentages[1],
                  durations_ns[2], percentages[2], rank, step});
    });
  }

  static void write_statistics(const Shuffle::Bucket& step, TableStore& tables) {
    const std::vector<MarkedRange> all = ranges_in(step);
    std::map<std::string_view, std::vector<const MarkedRange*>> by_name;
    for (const MarkedRange& range : all) by_name[range.name].push_back(&range);
    for (size_t layer = 0; layer < layer_tables.size(); ++layer) {
      write_rows(tables, *layer_tables.at(layer), step.position, [&](RowSink& rows) {
        for (const auto& [name, ranges] : by_name) add_layer_statistics(rows, layer, ranges);
      });
    }
  }

  Shuffle by_weight_;
  Shuffle by_step_;
  std::vector<Shuffle::Bucket> weight_classes_;
  std::vector<Shuffle::Bucket> steps_;
  std::mutex mutex_;
  std::map<std::string, int64_t> first_numbers_;  // By class of weights; until combine(), their counts.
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
