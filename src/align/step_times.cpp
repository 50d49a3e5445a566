#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/analysis.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

class StepScan final : public TypedScan<StepScan> {
 public:
  StepScan(const RankContext& rank, const Spool& spool, Collector<Blob>& all, Collector<Issue>& issues)
      : rank_(rank), spool_(spool), all_(all), issues_(issues) {}

  void add(std::span<const Step> batch) {
    const std::vector<int32_t>& devices = rank_.profile.devices;
    const auto only_device = devices.size() == 1 ? std::optional(devices.front()) : std::nullopt;
    for (const Step& step : batch) {
      own_.push_back({owned(rank_.symbols[step.step]), rank_.rank, step.device ? step.device : only_device,
                      step.times, step.is_outside_steps});
    }
  }

  void discard(Stream /*steps*/) override { own_.clear(); }
  void finish() override {
    constexpr double longest_us = 1e15;  // Thirty years.
    BadValues bad;
    std::set<std::pair<OwnedText, std::optional<int32_t>>> seen;
    std::vector<LaunchedSteps::Row> sound;
    for (LaunchedSteps::Row& row : own_) {
      if (!seen.emplace(row.step, row.device).second) {
        bad.add("a repeated step", row.step.value_or("NULL"), "so its later row is left out");
        continue;
      }
      for (const auto field : step_time_fields) {
        if (std::abs(row.times.*field) > longest_us)
          bad.add("a time", fmt::format("{}", std::exchange(row.times.*field, unknown)));
      }
      sound.push_back(std::move(row));
    }
    all_.add(spool_.store(pack(sound)));
    report_bad_values(bad, "step times", rank_, issues_);
  }

 private:
  RankContext rank_;
  const Spool& spool_;
  Collector<Blob>& all_;
  Collector<Issue>& issues_;
  std::vector<LaunchedSteps::Row> own_;
};

void add_row(RowSink& rows, const OwnedText& step, const char* type, const std::string& index,
             const StepTimes& times, std::initializer_list<Value> place) {
  std::vector<Value> row{step, type, index};
  for (const auto field : step_time_fields) row.emplace_back(times.*field);
  row.insert(row.end(), place);
  row.insert(row.end(), {times.memory_only_us, times.host_step_us});
  rows.add_row(row);
}

/// Where each step went, on each rank and in each pipeline stage.
class StepTrace final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<StepScan>(rank, spool_, steps_, run_.issues);
  }

  void combine() override {
    std::vector<LaunchedSteps::Row> steps;
    for (const Blob& own : steps_.take()) append(steps, unpack<std::vector<LaunchedSteps::Row>>(own.read()));
    steps = concatenate(run_.processes, std::move(steps));
    sort_items(steps, [](const LaunchedSteps::Row& a, const LaunchedSteps::Row& b) {
      return a.step != b.step ? step_precedes(a.step, b.step)
                              : std::tie(a.rank, a.device) < std::tie(b.rank, b.device);
    });
    const auto is_outside = [](const LaunchedSteps::Row& step) { return step.is_outside_steps; };
    std::copy_if(steps.begin(), steps.end(), std::back_inserter(outside_), is_outside);
    std::erase_if(steps, is_outside);
    const bool has_markers =
        std::any_of(steps.begin(), steps.end(), [](const auto& row) { return row.step; });
    run_.run_info.add({"step_markers", has_markers ? "1" : "0"});
    report_missing_steps(steps);
    for (LaunchedSteps::Row& row : steps) launched_.rows.add(std::move(row), spool_);
    launched_.rows.close(spool_);
    give(launched_);
  }

  void finish(TableStore& tables) override {
    const auto rows = tables.open(schema::step_trace_time, 0);
    launched_.rows.for_each([&](const LaunchedSteps::Row& step) {
      const std::string index = std::to_string(step.rank);
      if (const auto& layout = run_.job.layout) {
        add_row(*rows, step.step, "rank", index, step.times,
                {layout->data_index(step.rank), layout->pipeline_index(step.rank),
                 layout->tensor_index(step.rank), step.device});
      } else {
        add_row(*rows, step.step, "rank", index, step.times,
                {std::nullopt, std::nullopt, std::nullopt, step.device});
      }
    });
    add_stage_rows(*rows);
    for (const LaunchedSteps::Row& work : outside_)
      add_row(*rows, work.step, "outside", std::to_string(work.rank), work.times,
              {std::nullopt, std::nullopt, std::nullopt, work.device});
    rows->commit();
  }

 private:
  /// Of ranks that have some steps; those with none are on record already.
  void report_missing_steps(const std::vector<LaunchedSteps::Row>& rows) const {
    std::map<Text, std::vector<Rank>> ranks_by_step;
    std::set<Rank> all_ranks;
    const Replicas& replicas = run_.job.replicas;
    for (const LaunchedSteps::Row& row : rows) {
      std::vector<Rank>& ranks = ranks_by_step[row.step];
      if (ranks.empty() || ranks.back() != row.rank) ranks.push_back(row.rank);
      all_ranks.insert(row.rank);
    }
    std::map<int32_t, size_t> sizes;
    for (const Rank rank : all_ranks) ++sizes[replicas.of_rank(rank)];
    std::erase_if(ranks_by_step, [&](const auto& entry) {
      const size_t size = sizes[replicas.of_rank(entry.second.front())];
      return 2 * entry.second.size() < size || entry.second.size() >= size;
    });
    for (const Rank rank : all_ranks) {
      std::vector<std::string> lacking;
      for (const auto& [step, ranks] : ranks_by_step) {
        if (replicas.of_rank(ranks.front()) == replicas.of_rank(rank) &&
            !std::binary_search(ranks.begin(), ranks.end(), rank))
          lacking.emplace_back(step.value_or("NULL"));
      }
      if (lacking.empty()) continue;
      run_.issues.add({IssueCode::missing_step, "times of some steps", run_.sites.at(rank).path,
                       "it lacks step " + join(lacking, ", ") + ", which most ranks have", Severity::warning,
                       rank});
    }
  }

  void add_stage_rows(RowSink& rows) const {
    const std::vector<RankSet>& stages = need<Stages>().declared;
    std::map<Rank, size_t> stage_of;
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      for (const Rank rank : stages[stage].to_vector()) stage_of[rank] = stage;
    }
    OwnedText step;
    std::map<size_t, StepTimes> maxima;
    const auto write_step = [&] {
      for (const auto& [stage, times] : std::exchange(maxima, {}))
        add_row(rows, step, "stage", stages[stage].tuple(), times, {"NA", "NA", "NA", std::nullopt});
    };
    launched_.rows.for_each([&](const LaunchedSteps::Row& row) {
      if (row.step != step) write_step();
      step = row.step;
      const auto stage = stage_of.find(row.rank);
      if (stage == stage_of.end()) return;
      StepTimes& most = maxima[stage->second];
      for (const auto field : step_time_fields) most.*field = std::fmax(most.*field, row.times.*field);
    });
    write_step();
  }

  Spool spool_{size_t{8} << 20};
  Collector<Blob> steps_;  // Each rank's.
  LaunchedSteps launched_;
  std::vector<LaunchedSteps::Row> outside_;
};

}  // namespace

extern const AnalysisKind step_times_analysis{.tables = {&schema::step_trace_time},
                                              .streams = {Stream::steps},
                                              .needs = products<Stages>(),
                                              .gives = products<LaunchedSteps>(),
                                              .make = make_analysis<StepTrace>};

}  // namespace rankfold
