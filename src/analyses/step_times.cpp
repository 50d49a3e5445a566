#include <algorithm>

#include "analyses/registry.hpp"
#include "analyses/stages.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace {

class StepScan final : public RankScan {
 public:
  StepScan(const RankContext& rank, Collector<RankStep>& all) : rank_(rank), all_(all) {}

  void consume(std::span<const Step> batch) override {
    const std::vector<int32_t>& devices = rank_.profile.devices;
    const auto only_device = devices.size() == 1 ? std::optional(devices.front()) : std::nullopt;
    for (const Step& step : batch) {
      own_.push_back(
          {owned(rank_.symbols[step.step]), rank_.rank, step.device ? step.device : only_device, step.times});
    }
  }

  void discard(Stream /*steps*/) override { own_.clear(); }
  void finish() override { all_.add_all(std::move(own_)); }

 private:
  RankContext rank_;
  Collector<RankStep>& all_;
  std::vector<RankStep> own_;
};

void add_row(RowSink& rows, const OwnedText& step, const char* type, const std::string& index,
             const StepTimes& times, std::initializer_list<Value> place) {
  std::vector<Value> row{step, type, index};
  for (const auto field : step_time_fields) row.emplace_back(times.*field);
  row.insert(row.end(), place);
  rows.add_row(row);
}

/// Where each step went, on each rank and in each pipeline stage.
class StepTrace final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] Tables tables() const override { return {&schema::step_trace_time}; }
  [[nodiscard]] StreamSet streams() const override { return {Stream::steps}; }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<StepScan>(rank, steps_);
  }

  void combine() override {
    std::vector<RankStep>& steps = run_.facts.steps;
    steps = concatenate(run_.processes, steps_.take());
    std::stable_sort(steps.begin(), steps.end(), [](const RankStep& a, const RankStep& b) {
      return a.step != b.step ? step_precedes(a.step, b.step)
                              : std::tie(a.rank, a.device) < std::tie(b.rank, b.device);
    });
  }

  void finish(TableStore& tables) override {
    const auto rows = tables.open(schema::step_trace_time, 0);
    for (const RankStep& step : run_.facts.steps) {
      const std::string index = std::to_string(step.rank);
      if (const auto& layout = run_.job.layout) {
        add_row(*rows, step.step, "rank", index, step.times,
                {layout->data_index(step.rank), layout->pipeline_index(step.rank),
                 layout->tensor_index(step.rank), step.device});
      } else {
        add_row(*rows, step.step, "rank", index, step.times,
                {std::nullopt, std::nullopt, std::nullopt, step.device});
      }
    }
    add_stage_rows(*rows);
    rows->commit();
  }

 private:
  void add_stage_rows(RowSink& rows) const {
    const std::vector<RankSet> stages = find_stages(run_.facts.groups, PipelineGroups::declared_as_such);
    std::map<Rank, size_t> stage_of;
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      for (const Rank rank : stages[stage].to_vector()) stage_of[rank] = stage;
    }
    const std::vector<RankStep>& steps = run_.facts.steps;
    for (auto next = steps.begin(); next != steps.end();) {
      const OwnedText& step = next->step;
      std::map<size_t, StepTimes> maxima;
      for (; next != steps.end() && next->step == step; ++next) {
        const auto stage = stage_of.find(next->rank);
        if (stage == stage_of.end()) continue;
        StepTimes& most = maxima[stage->second];
        for (const auto field : step_time_fields) most.*field = std::fmax(most.*field, next->times.*field);
      }
      for (const auto& [stage, times] : maxima) {
        add_row(rows, step, "stage", stages[stage].tuple(), times, {"NA", "NA", "NA", std::nullopt});
      }
    }
  }

  Collector<RankStep> steps_;
};

}  // namespace

std::unique_ptr<Analysis> make_step_times(const RunContext& run) { return std::make_unique<StepTrace>(run); }

}  // namespace rankfold
