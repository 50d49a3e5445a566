#include <fmt/format.h>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace modes {
namespace {

struct Pass : Interval {
  std::string name;
  int type = 0;
};

/// The names and phases of one stage's passes in one step. Empty if the schedule cannot run so.
std::vector<Pass> dual_pipe_passes(int64_t stage, int64_t stage_count, int64_t microbatches) {
  std::vector<Pass> passes;
  if (microbatches < 2 * stage_count) return passes;
  // Microbatches go down the stages and up again. These count the forward and the backward passes of each
  // way.
  int64_t forward_down = 0;
  int64_t backward_down = 0;
  int64_t forward_up = microbatches;
  int64_t backward_up = microbatches;
  const int64_t stages_after = stage_count - stage - 1;
  int type = 0;
  const auto add = [&](std::string name) { passes.push_back({{}, std::move(name), type}); };
  const auto add_logits = [&] {
    if (stage == 0) add("logits");
  };
  const auto repeat = [&](int64_t count, const auto& add_round) {
    for (int64_t round = 0; round < count; ++round) add_round(round);
    ++type;
  };
  const auto add_next_backward = [&](bool is_up) {
    add(fmt::format("{}B", is_up ? backward_up++ : backward_down++));
  };

  repeat(2 * stages_after, [&](int64_t) { add(std::to_string(forward_down++)); });
  repeat(stage + 1, [&](int64_t) {
    add(std::to_string(forward_down++));
    add(std::to_string(forward_up++));
  });
  repeat(stages_after, [&](int64_t) {
    add_logits();
    add(fmt::format("{}b", backward_up));
    add(fmt::format("{}w", backward_up++));
    add(std::to_string(forward_up++));
  });
  repeat(microbatches - 2 * stage_count + stage + 1, [&](int64_t round) {
    add_logits();
    if (round == 0 && stages_after == 0) {
      add(fmt::format("{}F", forward_down++));
      add_next_backward(true);
    } else {
      add(fmt::format("{}F+{}B", forward_down++, backward_up++));
    }
    add(fmt::format("{}F+{}B", forward_up++, backward_down++));
  });
  repeat(stages_after, [&](int64_t) {
    add_logits();
    add_next_backward(true);
    add(fmt::format("{}F+{}B", forward_up++, backward_down++));
  });
  repeat(stage + 1, [&](int64_t round) {
    if (round % 2 == 0) add_logits();
    add_next_backward(round % 2 == 0);
  });
  for (int64_t round = stage + 1; round < 2 * (stage + 1); ++round) add_next_backward(round % 2 == 0);
  while (backward_down < microbatches) add_next_backward(false);
  return passes;
}

/// By start. Where no mark has a time on a device, the host does the work.
std::vector<Pass> marked_passes(const std::vector<Mark>& marks, const Symbols& symbols) {
  const bool has_device =
      std::any_of(marks.begin(), marks.end(), [](const Mark& mark) { return mark.device_end_ns != 0; });
  std::vector<Pass> passes;
  std::map<std::pair<int64_t, bool>, int64_t> ends_ns;  // By thread and direction.
  for (const Mark& mark : marks) {
    const std::string text = lower_case(symbols[mark.message].value_or(""));
    const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    if (mark.is_librarys) continue;
    if (!has("forward") && !has("backward") && !has("weightgradstore_pop") && !has("weightgradstore.pop"))
      continue;
    // A model's own range often lies within the training loop's.
    int64_t& open_until_ns = ends_ns[{mark.thread, has("forward")}];
    if (mark.is_range && mark.end_ns <= open_until_ns) continue;
    open_until_ns = mark.end_ns;
    const Interval span =
        has_device ? Interval{mark.step, mark.device_start_ns, mark.device_end_ns} : Interval(mark);
    if (span.end_ns != 0) passes.push_back({span, has("forward") ? "FP" : "BP", has("forward") ? 0 : 1});
  }
  sort_by(passes, &Pass::start_ns);
  return passes;
}

/// Where no range names them, the operators show them.
std::vector<Pass> inferred_passes(const std::vector<PartTime>& times) {
  std::vector<Pass> passes;
  for (const PartTime& time : times) {
    if (time.part == TrainingPart::forward) passes.push_back({time, "FP", 0});
    if (time.part == TrainingPart::backward) passes.push_back({time, "BP", 1});
  }
  return passes;
}

void name_as_dual_pipe(std::vector<Pass>& passes, const RankContext& rank,
                       const std::optional<Layout>& layout, BadValues& bad) {
  const int64_t microbatches = rank.profile.dual_pipe_microbatches.value_or(0);
  int64_t end_ns = 0;
  std::erase_if(passes, [&](const Pass& pass) {
    if (pass.start_ns < end_ns) return true;
    end_ns = pass.end_ns;
    return false;
  });
  std::map<Symbol, std::vector<Pass*>> by_step;
  for (Pass& pass : passes) by_step[pass.step].push_back(&pass);
  // The bound keeps a damaged number from taking memory.
  const std::vector<Pass> expected =
      layout && microbatches <= std::ssize(passes)
          ? dual_pipe_passes(layout->pipeline_index(rank.rank), layout->pipeline, microbatches)
          : std::vector<Pass>();
  for (const auto& [step, own] : by_step) {
    if (own.size() != expected.size()) {
      bad.add("the number of a step's passes", std::to_string(own.size()),
              "which does not fit DualPipeV with the stated stages and microbatches, so they stay FP and BP");
      continue;
    }
    for (size_t index = 0; index < own.size(); ++index)
      std::tie(own[index]->name, own[index]->type) = std::tie(expected[index].name, expected[index].type);
  }
}

class PipelineChart final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Mark, PartTime>>(
        [this, rank](const std::vector<Mark>& marks, const std::vector<PartTime>& times) {
          std::vector<Pass> passes = marked_passes(marks, rank.symbols);
          if (passes.empty()) passes = inferred_passes(times);
          if (passes.empty() && !marks.empty())
            report_unfit(
                "passes",
                "pp_chart needs PyTorch's operators, or ranges with 'forward' or 'backward' in their names",
                rank, run_.issues);
          BadValues bad;
          if (rank.profile.dual_pipe_microbatches) name_as_dual_pipe(passes, rank, run_.job.layout, bad);
          report_bad_values(bad, "passes", rank, run_.issues, /*is_of_modes=*/true);
          write_rows(rank.tables, schema::pipeline_tasks, rank.rank, [&](RowSink& rows) {
            for (const Pass& pass : passes)
              rows.add({rank.rank, step_number(rank.symbols[pass.step]), pass.name, pass.start_ns,
                        pass.end_ns, pass.type});
          });
        });
  }
};

}  // namespace
}  // namespace modes

extern const AnalysisKind pp_chart_mode{.modes = {"pp_chart"},
                                        .tables = {&schema::pipeline_tasks},
                                        .streams = {Stream::marks, Stream::part_times},
                                        .required_streams = {Stream::marks},
                                        .make = make_analysis<modes::PipelineChart>};

}  // namespace rankfold
