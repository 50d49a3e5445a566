#include <fmt/format.h>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "model/result_files.hpp"
#include "model/step_meter.hpp"
#include "support/external_sorter.hpp"
#include "support/sqlite.hpp"
#include "support/text.hpp"
#include "tables/modes/message_shards.hpp"

namespace rankfold::modes {
namespace {

/// The columns of ClusterTimeSummary after the rank and the step.
enum TimeColumn : uint8_t {
  step_time,
  computing,
  exposed,
  overlapped,
  communication,
  idle,
  waiting,
  transfer,
  copying,
  only_copying,
  time_column_count
};
using RankAndStep = std::pair<Rank, int64_t>;
using Times = std::array<double, time_column_count>;

struct TimeTerm {
  Rank rank;
  int64_t step;
  TimeColumn column;
  int64_t time_ns;
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with.
  auto operator<=>(const TimeTerm&) const = default;
};

int64_t summary_step(Text step) { return step_number(step).value_or(-1); }

class WorkScan final : public TypedScan<WorkScan> {
 public:
  WorkScan(const RankContext& rank, MessageShards& meetings, Collector<TimeTerm>& terms)
      : rank_(rank), meetings_(meetings), terms_(terms) {}

  void add(std::span<const Span> batch) {
    for (const Span& span : batch) {
      if (span.category == Category::step) {
        steps_.push_back(span);
      } else if (rank_.symbols[span.step] != outside_steps_name) {
        by_start_->add({span.start_ns, span.end_ns, span.step,
                        span.category == Category::copy ? Activity::memory : Activity::compute});
      }
    }
  }
  void add(std::span<const Message> batch) {
    for (const Message& message : batch) {
      if (rank_.symbols[message.step] == outside_steps_name) continue;
      by_start_->add({message.start_ns, message.end_ns, message.step, Activity::communication});
      collectives_.push_back(message);
    }
  }
  void discard(Stream stream) override {
    if (stream == Stream::step_ranges) return steps_.clear();
    by_start_.emplace();
    collectives_.clear();
  }

  void finish() override {
    const auto add = [&](Symbol step, TimeColumn column, int64_t time_ns) {
      terms_.add({rank_.rank, summary_step(rank_.symbols[step]), column, time_ns});
    };
    std::map<Symbol, std::pair<StepMeter, int64_t>> meters;  // With the sum of the copies.
    for (auto all = by_start_->read(); const Work* work = all.next();) {
      auto& [meter, copying_ns] = meters[work->step];
      meter.add(work->activity, work->start_ns, work->end_ns);
      if (work->activity == Activity::memory) copying_ns += work->end_ns - work->start_ns;
    }
    for (const auto& [step, measured] : meters) {
      add(step, copying, measured.second);
      add(step, only_copying, std::llround(measured.first.memory_only_us() * 1e3));
      for (const TimeColumn column : {waiting, transfer}) add(step, column, 0);
    }
    for (const Span& step : steps_) add(step.step, step_time, step.duration_ns());
    meetings_.add(rank_, collectives_);
  }

 private:
  struct Work {
    int64_t start_ns;
    int64_t end_ns;
    Symbol step;
    Activity activity;
  };

  RankContext rank_;
  MessageShards& meetings_;
  Collector<TimeTerm>& terms_;
  std::optional<ExternalSorter<Work, &Work::start_ns>> by_start_{std::in_place};
  std::vector<Message> collectives_;
  std::vector<Span> steps_;
};

std::map<RankAndStep, Times> read_base_times(const std::string& given_path) {
  const std::string path = result_files::database_under(given_path);
  std::vector<std::string> columns;
  columns.reserve(schema::time_summary.columns.size());
  for (const Column& column : schema::time_summary.columns) columns.emplace_back(column.name);
  std::map<RankAndStep, Times> base;
  try {
    SqlConnection(path, SQLITE_OPEN_READONLY, "unix-none")
        .query(fmt::format("SELECT {} FROM ClusterTimeSummary", join(columns, ", ")), [&](const SqlRow& row) {
          Times& times = base[{static_cast<Rank>(row.integer(0)), row.integer(1)}];
          for (int column = 0; column < time_column_count; ++column)
            times.at(column) = row.real_or(column + 2, unknown);
        });
  } catch (const SqliteError& error) {
    throw std::runtime_error(fmt::format("cannot read {} ({}); run -m cluster_time_summary on the base first",
                                         printable(path), error.what()));
  }
  return base;
}

class ClusterTimeSummary final : public Analysis {
 public:
  explicit ClusterTimeSummary(const RunContext& run) : Analysis(run) {
    if (!run.options.base_path.empty())
      on_root(run.processes, [&] { base_ = read_base_times(run.options.base_path); });
  }

  [[nodiscard]] bool writes(const Table& table) const override {
    return &table != &schema::time_comparison || !run_.options.base_path.empty();
  }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<WorkScan>(rank, meetings_, terms_);
  }

  void combine() override {
    meetings_.exchange(run_.processes);
    meetings_.for_each_shard(run_.workers, [&](const MessageShards::Shard& shard) {
      std::map<std::pair<Rank, Symbol>, std::pair<int64_t, int64_t>> sums_ns;
      for (const MessageShards::Sides sides : shard.sets) {
        const int64_t transfer_ns = quickest_of(sides).duration_ns();
        for (const MessageShards::Side& side : sides) {
          sums_ns[{side.rank, side.step}].first += side.duration_ns() - transfer_ns;
          sums_ns[{side.rank, side.step}].second += transfer_ns;
        }
      }
      for (const auto& [key, sums] : sums_ns) {
        const int64_t step = summary_step(shard.symbols[key.second]);
        terms_.add_all({{key.first, step, waiting, sums.first}, {key.first, step, transfer, sums.second}});
      }
    });
    if (const size_t found = run_.job.found.size();
        run_.processes.is_root() && found > 1 && found < static_cast<size_t>(run_.job.world_size)) {
      run_.issues.add({IssueCode::not_recorded, "waiting for absent ranks", "ClusterTimeSummary",
                       "it counts as transfer there; merge every rank to tell the two apart",
                       Severity::notice});
    }
    for (const TimeTerm& term : gather_sorted(run_, terms_))
      accumulate(times_of({term.rank, term.step}).at(term.column), static_cast<double>(term.time_ns) / 1e3);
    need<LaunchedSteps>().rows.for_each([&](const LaunchedSteps::Row& row) {
      Times& times = times_of({row.rank, summary_step(row.step)});
      if (times[computing] >= row.times.computing_us) return;  // Of several devices, the busiest.
      times[step_time] = known_or(times[step_time], row.times.duration_us());
      times[computing] = row.times.computing_us;
      times[exposed] = row.times.exposed_communication_us;
      times[overlapped] = row.times.overlapped_us;
      times[communication] = row.times.communication_us;
      times[idle] = row.times.free_us - known_or(times[only_copying], 0);
      if (run_.job.found.size() == 1) times[waiting] = times[transfer] = unknown;
    });
  }

  void finish(TableStore& tables) override {
    write_rows(tables, schema::time_summary, 0, [&](RowSink& rows) {
      for (const auto& [key, times] : times_) {
        std::vector<Value> row{key.first, key.second};
        row.insert(row.end(), times.begin(), times.end());
        rows.add_row(row);
      }
    });
    if (run_.options.base_path.empty()) return;
    write_rows(tables, schema::time_comparison, 0, [&](RowSink& rows) {
      for (const auto& [key, times] : times_) {
        const auto base = base_.find(key);
        if (base == base_.end()) {
          run_.issues.add({IssueCode::missing_step, std::string(base_step_subject), run_.options.base_path,
                           "it lacks a step of this rank", Severity::warning, key.first,
                           /*is_of_modes=*/true});
          continue;
        }
        std::vector<Value> row{key.first, key.second};
        for (size_t column = 0; column < times.size(); ++column)
          row.insert(row.end(),
                     {times.at(column), base->second.at(column), times.at(column) - base->second.at(column)});
        rows.add_row(row);
      }
    });
  }

 private:
  Times& times_of(const RankAndStep& key) {
    const auto [entry, is_new] = times_.try_emplace(key);
    if (is_new) entry->second.fill(unknown);
    return entry->second;
  }

  MessageShards meetings_{MessageShards::Sets::meetings_in_a_step};
  Collector<TimeTerm> terms_;
  std::map<RankAndStep, Times> times_;
  std::map<RankAndStep, Times> base_;
};

}  // namespace

}  // namespace rankfold::modes

namespace rankfold {

extern const AnalysisKind cluster_time_summary_mode{
    .modes = {"cluster_time_summary", "cluster_time_compare_summary"},
    .tables = {&schema::time_summary, &schema::time_comparison},
    .streams = {Stream::launched_work, Stream::step_ranges},
    .required_streams = {Stream::launched_work},
    .needs = products<LaunchedSteps>(),
    .make = make_analysis<modes::ClusterTimeSummary>};

}  // namespace rankfold
