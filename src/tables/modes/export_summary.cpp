#include <unordered_map>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/external_sorter.hpp"
#include "support/id_map.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace modes {
namespace {

class ExportScan final : public TypedScan<ExportScan> {
 public:
  explicit ExportScan(const RankContext& rank) : rank_(rank) {}

  void add(std::span<const RuntimeCall> batch) {
    for (const RuntimeCall& call : batch) {
      CallSum& sum = calls_[call.name];
      sum = {call.name, std::min(sum.time_ns + call.duration_ns(), INT64_MAX / 4), sum.count + 1,
             std::min(sum.least_ns, call.duration_ns()), std::max(sum.most_ns, call.duration_ns())};
    }
  }
  void add(std::span<const Task> batch) {
    for (const Task& task : batch) tasks_->add(task);
  }
  void add(std::span<const TaskCounter> batch) {
    write_tasks();
    for (TaskCounter counter : batch) {
      counter.key = numbers_.find_or(counter.key, -1);
      if (counter.key >= 0) counters_->add(counter);
    }
  }

  void discard(Stream stream) override {
    if (stream == Stream::runtime_calls) calls_.clear();
    if (stream == Stream::tasks && tasks_) tasks_ = std::make_unique<Tasks>();
    if (stream == Stream::task_counters) counters_ = std::make_unique<Counters>();
  }

  void finish() override {
    write_tasks();
    write_calls();
    write_rows(rank_.tables, schema::kernel_counters, rank_.rank, [&](RowSink& rows) {
      for (auto all = counters_->read(); const TaskCounter* counter = all.next();) {
        const std::string_view name = rank_.symbols[counter->name].value_or("");
        rows.add({rank_.rank, counter->key,
                  name == "aic_total_time"   ? "aicore_time"
                  : name == "aiv_total_time" ? "aiv_time"
                                             : name,
                  name.find("time") != std::string_view::npos ? counter->value / 1e3 : counter->value});
      }
    });
  }

 private:
  struct CallSum {
    Symbol name = no_symbol;
    int64_t time_ns = 0;
    int64_t count = 0;
    int64_t least_ns = INT64_MAX;
    int64_t most_ns = 0;
  };
  using Tasks = ExternalSorter<Task, &Task::start_ns>;
  using Counters = ExternalSorter<TaskCounter, &TaskCounter::key>;

  void write_calls() const {
    std::vector<CallSum> sums;
    sums.reserve(calls_.size());
    for (const auto& [name, sum] : calls_) sums.push_back(sum);
    sort_items(sums, [&](const CallSum& a, const CallSum& b) {
      return std::pair(b.time_ns, rank_.symbols[a.name]) < std::pair(a.time_ns, rank_.symbols[b.name]);
    });
    write_rows(rank_.tables, schema::api_statistic, rank_.rank, [&](RowSink& rows) {
      for (const auto& [name, time_ns, count, least_ns, most_ns] : sums)
        rows.add({rank_.rank, rank_.symbols[name], time_ns, count,
                  static_cast<double>(time_ns) / static_cast<double>(count), least_ns, most_ns});
    });
  }

  void write_tasks() {
    const auto tasks = std::move(tasks_);
    if (!tasks) return;
    const Symbols& symbols = rank_.symbols;
    const auto known = [](int64_t number) { return number >= 0 ? Value(number) : Value(); };
    write_rows(rank_.tables, schema::kernel_details, rank_.rank, [&](RowSink& rows) {
      int64_t previous_end_ns = INT64_MAX;
      auto all = tasks->read();
      for (int64_t number = 0; const Task* task = all.next(); ++number) {
        const Task::Details& more = task->details;
        if (task->key >= 0) numbers_.add(task->key, number);
        rows.add({rank_.rank,
                  number,
                  symbols[task->name],
                  known(more.blocks),
                  known(more.mix_blocks),
                  symbols[task->type],
                  symbols[task->engine],
                  symbols[more.input_formats],
                  symbols[task->input_shapes],
                  symbols[more.input_types],
                  symbols[more.output_shapes],
                  symbols[more.output_formats],
                  symbols[more.output_types],
                  symbols[more.state],
                  exact_us(task->start_ns),
                  static_cast<double>(task->duration_ns()) / 1e3,
                  known(task->track.device),
                  known(more.model),
                  known(more.stream),
                  known(more.context),
                  known(more.id),
                  static_cast<double>(
                      std::max<int64_t>(0, task->start_ns - std::exchange(previous_end_ns, task->end_ns))) /
                      1e3});
      }
    });
  }

  RankContext rank_;
  std::unordered_map<Symbol, CallSum> calls_;
  std::unique_ptr<Tasks> tasks_ = std::make_unique<Tasks>();  // Until they are written.
  std::unique_ptr<Counters> counters_ = std::make_unique<Counters>();
  IdMap<int64_t> numbers_;  // Of the tasks' rows, by key.
};

class ExportSummary final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<ExportScan>(rank);
  }
};

}  // namespace
}  // namespace modes

extern const AnalysisKind export_summary_mode{
    .modes = {"export_summary"},
    .tables = {&schema::api_statistic, &schema::kernel_details, &schema::kernel_counters},
    .streams = {Stream::runtime_calls, Stream::tasks, Stream::task_counters},
    .required_streams = {Stream::tasks},
    .make = make_analysis<modes::ExportSummary>};

}  // namespace rankfold
