#include <fmt/format.h>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::modes {
namespace {

/// Between `spans`, longest first.
std::vector<Interval> gaps_between(std::vector<Interval> spans) {
  sort_by(spans, &Interval::start_ns);
  std::vector<Interval> gaps;
  int64_t end_ns = spans.empty() ? 0 : spans.front().end_ns;
  for (const Interval& span : spans) {
    if (span.start_ns > end_ns) gaps.push_back({no_symbol, end_ns, span.start_ns});
    end_ns = std::max(end_ns, span.end_ns);
  }
  sort_items(gaps, [](const Interval& a, const Interval& b) { return a.duration_ns() > b.duration_ns(); });
  return gaps;
}

struct Gap : Interval {
  std::vector<Dispatch> inside;
  std::optional<Dispatch> before;
  std::optional<Dispatch> after;

  void see(const Dispatch& task) {
    if (task.start_ns > start_ns && task.end_ns < end_ns) inside.push_back(task);
    if (task.end_ns <= start_ns &&
        (!before || std::tie(task.end_ns, task.start_ns) >= std::tie(before->end_ns, before->start_ns)))
      before = task;
    if (task.start_ns >= end_ns && (!after || task.start_ns < after->start_ns)) after = task;
  }
};

/// The reasons' words are msprof-analyze's, since scripts match them.
std::string other_tasks_reason(Gap gap, const Symbols& symbols) {
  sort_by(gap.inside, &Interval::start_ns);
  std::vector<std::pair<Symbol, int64_t>> counts;
  std::vector<Interval> spans{{no_symbol, gap.start_ns, gap.start_ns}, {no_symbol, gap.end_ns, gap.end_ns}};
  for (const Dispatch& task : gap.inside) {
    const auto known = std::find_if(counts.begin(), counts.end(),
                                    [&](const auto& count) { return count.first == task.engine; });
    ++(known == counts.end() ? counts.emplace_back(task.engine, 0) : *known).second;
    spans.push_back({no_symbol, task.start_ns, task.end_ns});
  }
  sort_items(counts, [](const auto& a, const auto& b) { return a.second > b.second; });
  std::string reason = "Device task running: ";
  for (const auto& [engine, count] : counts)
    reason += fmt::format("{} {} tasks, ", count, symbols[engine].value_or("unknown"));
  return fmt::format("{}max remaining free {} us", reason,
                     exact_us(gaps_between(spans).front().duration_ns()));
}

std::string direct_reason(const Gap& gap, const Dispatch& before, const Dispatch& after) {
  if (after.runtime_end_ns <= gap.start_ns) {
    return fmt::format("Device waiting: the next task was launched {} us before the gap",
                       exact_us(gap.start_ns - after.runtime_end_ns));
  }
  const int64_t launch_ns = after.runtime_end_ns - std::max(gap.start_ns, after.runtime_start_ns);
  return 2 * launch_ns > gap.duration_ns()
             ? fmt::format("Abnormal runtime layer: long launch {} us",
                           exact_us(after.runtime_end_ns - after.runtime_start_ns))
             : fmt::format("Idle Pytorch layer: no task dispatched in {} us",
                           exact_us(std::max<int64_t>(0, after.runtime_start_ns - before.runtime_end_ns)));
}

std::string host_reason(const Dispatch& before, const Dispatch& after) {
  constexpr int64_t telling_delay_ns = 50'000;
  const auto queued_ns = [](const Dispatch& task) { return task.runtime_start_ns - task.framework_end_ns; };
  if (queued_ns(after) - queued_ns(before) < telling_delay_ns) {
    return fmt::format("Idle Pytorch layer: no task dispatched in {} us",
                       exact_us(after.framework_end_ns - before.framework_end_ns));
  }
  const int64_t launch_ns = std::max(before.runtime_end_ns - before.runtime_start_ns,
                                     after.runtime_end_ns - after.runtime_start_ns);
  const int64_t pause_ns = after.runtime_start_ns - before.runtime_end_ns;
  return fmt::format("Abnormal CANN layer: long {}node@launch {} us",
                     pause_ns >= launch_ns ? "time between two " : "",
                     exact_us(std::max(pause_ns, launch_ns)));
}

class GapScan final : public TypedScan<GapScan> {
 public:
  GapScan(const RankContext& rank, size_t most_gaps) : rank_(rank), most_gaps_(most_gaps) {}
  void add(std::span<const Kernel> batch) {
    // A later run of a trace replaces every stream.
    if (damaged_.has(Stream::kernels)) damaged_ = {};
    busy_.insert(busy_.end(), batch.begin(), batch.end());
  }
  void add(std::span<const Message> batch) {
    for (const Message& message : batch) busy_.push_back({message.step, message.start_ns, message.end_ns});
  }
  void add(std::span<const Dispatch> batch) {
    if (!busy_.empty()) keep_longest(gaps_between(std::exchange(busy_, {})));
    for (const Dispatch& task : batch) {
      lacks_runtime_calls_ = lacks_runtime_calls_ || task.runtime_end_ns == 0;
      for (Gap& gap : gaps_) gap.see(task);
    }
  }
  /// Without one of its streams, work would pass for a gap.
  void discard(Stream stream) override {
    busy_.clear();
    gaps_.clear();
    damaged_.add({stream});
  }

  void finish() override {
    if (!damaged_.empty()) return;
    write_rows(rank_.tables, schema::free_gaps, rank_.rank, [&](RowSink& rows) {
      for (const Gap& gap : gaps_) add_gap(rows, gap);
    });
  }

 private:
  /// Each cycle of a profiler's schedule brings its own.
  void keep_longest(const std::vector<Interval>& found) {
    for (const Interval& span : std::span(found).first(std::min(found.size(), most_gaps_)))
      gaps_.push_back({span});
    sort_items(gaps_, [](const Gap& a, const Gap& b) { return a.duration_ns() > b.duration_ns(); });
    gaps_.resize(std::min(gaps_.size(), most_gaps_));
  }

  /// msprof-analyze holds a column that has gaps as doubles. Its figures are kept, so that the two can be
  /// compared.
  [[nodiscard]] Dispatch as_coarse(Dispatch task) const {
    if (task.is_direct) return task;
    const auto coarsen = [](int64_t& time_ns, bool is_coarse) {
      time_ns = is_coarse ? static_cast<int64_t>(static_cast<double>(time_ns)) : time_ns;
    };
    coarsen(task.runtime_start_ns, lacks_runtime_calls_);
    coarsen(task.runtime_end_ns, lacks_runtime_calls_);
    return task;
  }

  void add_gap(RowSink& rows, const Gap& gap) const {
    const auto add = [&](const std::string& reason, double framework_us = unknown,
                         double runtime_us = unknown, Value framework_ns = {}, Value runtime_ns = {}) {
      rows.add({rank_.rank, exact_us(gap.start_ns, false), exact_us(gap.end_ns, false),
                microseconds_of(gap.duration_ns()), framework_us, runtime_us, reason, framework_ns,
                runtime_ns});
    };
    if (!gap.inside.empty()) return add(other_tasks_reason(gap, rank_.symbols));
    if (!gap.before || !gap.after) return add("Skip free analysis due to no prev or next task.");
    const Dispatch before = as_coarse(*gap.before);
    const Dispatch after = as_coarse(*gap.after);
    if (before.framework_end_ns == 0 || after.framework_end_ns == 0)
      return add("Skip free analysis due to no pytorch dispatch time.");
    const double framework_us = microseconds_of(after.framework_end_ns - before.framework_end_ns);
    const int64_t framework_ns = gap.after->framework_end_ns - gap.before->framework_end_ns;
    if (before.runtime_end_ns == 0 || after.runtime_end_ns == 0)
      return add("Skip free analysis due to no cann launch time.", framework_us, unknown, framework_ns);
    add(after.is_direct ? direct_reason(gap, before, after) : host_reason(before, after), framework_us,
        microseconds_of(after.runtime_end_ns - before.runtime_end_ns), framework_ns,
        gap.after->runtime_end_ns - gap.before->runtime_end_ns);
  }

  RankContext rank_;
  size_t most_gaps_;
  std::vector<Interval> busy_;
  std::vector<Gap> gaps_;
  StreamSet damaged_;
  bool lacks_runtime_calls_ = false;
};

class FreeAnalysis final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<GapScan>(rank, run_.options.top_count.value_or(10));
  }
};

}  // namespace

}  // namespace rankfold::modes

namespace rankfold {

extern const AnalysisKind free_analysis_mode{
    .modes = {"free_analysis"},
    .tables = {&schema::free_gaps},
    .streams = {Stream::dispatches, Stream::kernels, Stream::timeline_messages},
    // Without kernels, all computing passes for a gap.
    .required_streams = {Stream::dispatches, Stream::kernels},
    .make = make_analysis<modes::FreeAnalysis>};

}  // namespace rankfold
