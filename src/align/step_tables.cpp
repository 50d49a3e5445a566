#include "align/step_tables.hpp"

#include <fmt/format.h>

#include "model/schema.hpp"

namespace rankfold {
namespace {

struct FlawWords {
  std::string_view code;
  std::string_view cause;
};

FlawWords words_for(StepFlaw flaw) {
  static constexpr std::array<FlawWords, 10> words{
      {{},
       {"unrecorded_work",
        "the device was still at work from before the capture; give the profiler a warm-up step"},
       {"late_start", "the profiler started several steps' time after that of other ranks"},
       {"lost_kernels",
        "launches have no kernels, as when the profiler's buffer is full or it stops too early"},
       {"empty", "its range holds no work"},
       {"clock_jump", "the clock was set during it"},
       {"absurd", "it is 100,000 times as long as the others"},
       {"start_up", "it was inferred, and lacks the computing that the others begin with"},
       {"outside_window", ""},
       {"evaluation", ""}}};
  return words.at(static_cast<size_t>(flaw));
}

}  // namespace

void report_flaws(StepId id, const JobBoundaries::Step& step, const RunContext& run) {
  const auto report = [&](std::optional<Rank> rank, StepFlaw flaw) {
    const bool is_bad_value = flaw == StepFlaw::clock_jump || flaw == StepFlaw::absurd;
    run.issues.add({is_bad_value ? IssueCode::bad_value : IssueCode::spoiled_step,
                    is_bad_value ? "step boundaries" : std::string(words_for(flaw).code),
                    rank ? run.sites.at(*rank).path : "JobStep",
                    fmt::format("step {} is {}: {}", id,
                                step.is_set_aside ? "set aside" : "in doubt, but no other is sound",
                                words_for(flaw).cause),
                    flaw == StepFlaw::absurd ? Severity::warning : Severity::notice, rank});
  };
  for (const auto& [rank, flaw] : step.flawed_ranks) {
    if (!words_for(flaw).cause.empty()) report(rank, flaw);
  }
  if (step.flaw == StepFlaw::absurd) report(std::nullopt, step.flaw);
}

void record_steps(const JobBoundaries& job, const OwnSteps& leader, double covered_share, bool is_whole,
                  const RunContext& run) {
  const StepSource source = job.steps.rbegin()->first == unmarked_step ? StepSource::none
                            : leader.course.source == StepSource::none ? StepSource::marked
                                                                       : leader.course.source;
  run.run_info.add({"step_source", std::string(name_of(source))});
  run.run_info.add({"whole_run", is_whole && run.options.window.empty() ? "1" : "0"});
  run.run_info.add(
      {"covered_share", is_known(covered_share) ? fmt::format("{:.6g}", covered_share) : OwnedText()});
  if (source == StepSource::inferred || source == StepSource::declared)
    run.run_info.add({"step_markers", "1"});
  if (source != StepSource::inferred) return;
  run.run_info.add({"inferred_rounds", std::to_string(leader.bounds.front().inferred_rounds)});
  run.run_info.add({"step_unit", leader.course.unit});
}

void write_steps(const JobSteps& steps, const JobBoundaries& job, const RunContext& run, TableStore& tables) {
  write_rows(tables, schema::job_step, 0, [&](RowSink& rows) {
    for (const auto& [id, step] : job.steps) {
      const auto found = steps.served.find(id);
      const ServedStep batch = found == steps.served.end() ? JobSteps::Served() : found->second;
      rows.add({step_value(id), step.is_timed ? microseconds_of(step.start_ns) : unknown, step.length_us,
                step.is_set_aside ? Value(words_for(step.flaw).code) : Value(),
                steps.phases.at(steps.phase_of.at(id)).name, run.job.replicas.of_step(id),
                double{batch.requests}, double{batch.tokens}});
    }
  });
  write_rows(tables, schema::phase, 0, [&](RowSink& rows) {
    for (const Phase& phase : steps.phases)
      rows.add(
          {phase.name, phase.step_count, phase.time_us, phase.calls.empty() ? Value() : Value(phase.calls)});
  });
  write_rows(tables, schema::rank_step_time, 0, [&](RowSink& rows) {
    for (const JobSteps::Row& row : steps.rows) {
      rows.add({step_value(row.step), row.rank,
                is_known(row.own.total_us()) ? steps.length_us.at(row.step) : unknown, row.cut.compute_us,
                row.cut.communication_us, row.cut.idle_us, row.cut.copy_us, row.unrecorded_us,
                row.own.communication_us, row.own.compute_us});
    }
  });
  write_rows(tables, schema::clock_jump, 0, [&](RowSink& rows) {
    for (const JobSteps::Row& row : steps.rows) {
      if (row.clock_jump_us != 0) rows.add({step_value(row.step), row.rank, row.clock_jump_us});
    }
  });
}

}  // namespace rankfold
