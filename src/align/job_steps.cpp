#include <fmt/format.h>

#include "align/bounds_scan.hpp"
#include "align/group_matching.hpp"
#include "align/phases.hpp"
#include "align/served_batches.hpp"
#include "align/step_rows.hpp"
#include "align/step_tables.hpp"
#include "analysis/rank_owners.hpp"
#include "analysis/step_options.hpp"
#include "model/schema.hpp"
#include "model/step_choice.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

/// The job's step times, and each rank's share of them.
class JobStepAnalysis final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override { return scan_bounds(rank, scanned_); }

  void combine() override {
    std::vector<ClockEdge> edges = concatenate(run_.processes, match_for_clocks());
    auto own_steps = gather_sorted(run_, scanned_.own_steps,
                                   [](const OwnSteps& a, const OwnSteps& b) { return a.rank < b.rank; });
    for (auto& entry : scanned_.records.take()) records_.insert(std::move(entry));
    std::map<Rank, double> starts_us;
    for (const OwnSteps& own : own_steps) starts_us[own.rank] = microseconds_of(own.bounds.front().start_ns);
    steps_.clocks = align_clocks(std::move(edges), starts_us);
    const size_t leader = own_steps.empty() ? 0 : leader_among(own_steps);
    settle_bounds(own_steps, leader);
    steps_.rows = make_step_rows(need<LaunchedSteps>(), own_steps);
    add_batches(steps_, own_steps);
    const JobBoundaries& job = boundaries_.emplace(steps_.rows, steps_.clocks);
    find_phases(own_steps, leader);
    add_serving_phases(steps_, job, run_.job.replicas);
    for (const auto& [id, step] : job.steps) {
      if (step.is_set_aside) {
        steps_.set_aside.insert(id);
      } else {
        steps_.length_us[id] = step.length_us;
      }
      report_flaws(id, step, run_);
    }
    std::erase_if(steps_.rows, [&](const JobSteps::Row& row) { return steps_.set_aside.contains(row.step); });
    cut_step_rows(steps_, job, own_steps, [&](RankIntervals intervals) { return cut(std::move(intervals)); });
    if (!own_steps.empty()) record_overhead(own_steps);
    records_.clear();
    give(steps_);
  }

  void finish(TableStore& tables) override { write_steps(steps_, *boundaries_, run_, tables); }

 private:
  std::vector<ClockEdge> match_for_clocks() {
    std::vector<Shuffle::Bucket> groups = scanned_.calls_by_group.shuffle_by_key(run_.processes);
    Collector<ClockEdge> edges;
    run_.workers.for_each(groups.size(), [&](size_t index) {
      edges.add_all(match_group(std::exchange(groups[index], {}), run_).clock_edges);
    });
    return edges.take();
  }

  /// Collective. Timelines stay in the processes that read them, and are cut there.
  std::map<Rank, std::vector<StepParts>> cut(RankIntervals intervals) {
    return ask_owners(run_, records_, std::move(intervals),
                      [](const BusyRecord& record, const auto& own) { return record.cut(own); });
  }

  /// Collective.
  void settle_bounds(std::vector<OwnSteps>& own_steps, size_t leader) {
    RankIntervals intervals;
    if (!own_steps.empty()) {
      steps_.ranks_with_new_bounds = agree_on_steps(own_steps, leader, steps_.clocks);
      keep_window(own_steps, own_steps[leader]);
      int32_t replica = -1;
      for (const OwnSteps& own :
           run_.job.replicas.count() > 1 ? std::span(own_steps) : std::span<OwnSteps>()) {
        if (run_.job.replicas.of_rank(own.rank) != replica) keep_window(own_steps, own);
        replica = run_.job.replicas.of_rank(own.rank);
      }
    }
    for (const OwnSteps& own : own_steps) {
      for (const StepBounds& step : steps_.ranks_with_new_bounds.contains(own.rank)
                                        ? std::span(own.bounds)
                                        : std::span<const StepBounds>())
        intervals[own.rank].push_back({no_symbol, step.start_ns, step.end_ns});
    }
    auto parts = cut(std::move(intervals));
    for (OwnSteps& own : own_steps) {
      if (parts.contains(own.rank)) own.parts = std::move(parts[own.rank]);
    }
  }

  /// Steps that nobody marked were only looked for within it.
  void keep_window(std::vector<OwnSteps>& own_steps, const OwnSteps& leader) const {
    const StepChoice choice = step_choice_of(run_.options);
    if (!choice.has_window() || leader.bounds.front().step == unmarked_step ||
        leader.bounds.front().inferred_rounds > 0)
      return;
    const int64_t origin_ns =
        leader.course.is_whole ? leader.course.start_ns : leader.bounds.front().start_ns;
    std::set<StepId> kept;
    const auto leads = [&](StepId step) {
      return run_.job.replicas.of_step(step) == run_.job.replicas.of_rank(leader.rank);
    };
    for (const StepBounds& step : leader.bounds) {
      const double middle_s =
          1e-9 * static_cast<double>(std::midpoint(step.start_ns, step.end_ns) - origin_ns);
      if (middle_s >= choice.from_s && middle_s <= choice.to_s) kept.insert(step.step);
    }
    for (OwnSteps& own : own_steps) {
      for (StepBounds& step : own.bounds)
        step.flaw = kept.contains(step.step) || !leads(step.step) ? step.flaw : StepFlaw::outside_window;
    }
  }

  void find_phases(const std::vector<OwnSteps>& own_steps, size_t leader_index) {
    if (boundaries_->steps.empty()) return;
    OwnSteps leader = own_steps.empty() ? OwnSteps() : own_steps[leader_index];
    std::map<StepId, double> evaluations_us;
    for (const OwnSteps& own : own_steps) {
      if (own.course.slices.empty()) leader.course.slices.clear();
      for (const auto& [step, time_ns] : own.course.evaluations_ns) {
        if (boundaries_->steps.contains(step))
          evaluations_us[step] = std::max(evaluations_us[step], microseconds_of(time_ns));
      }
    }
    JobPhases phases(*boundaries_, leader, evaluations_us);
    steps_.phases = std::move(phases.all);
    steps_.slices = std::move(phases.slices);
    steps_.slices.hold_like_calls =
        steps_.slices.are_rounds && std::all_of(own_steps.begin(), own_steps.end(), [&](auto& own) {
          return own.course.rhythm == leader.course.rhythm;
        });
    steps_.phase_of = std::move(phases.of_steps);
    for (const OwnSteps& own : leader.course.slices.empty() ? std::span<const OwnSteps>() : own_steps) {
      JobSlices::Row& row = steps_.slices.rows.emplace_back(
          JobSlices::Row{own.rank, {}, own.course.counted_work, own.course.message_bytes});
      for (const Slice& slice : own.course.slices) row.ends_ns.push_back(slice.end_ns);
    }
    const bool is_whole = !own_steps.empty() && std::all_of(own_steps.begin(), own_steps.end(),
                                                            [](auto& own) { return own.course.is_whole; });
    record_steps(*boundaries_, leader, phases.covered_share, is_whole, run_);
  }

  /// By medians, so that a pause on either side is not taken for it.
  void record_overhead(const std::vector<OwnSteps>& own_steps) {
    const Course& newest = own_steps.front().course;
    if (!newest.reason.empty()) run_.run_info.add({"capture_reason", newest.reason});
    std::vector<double> plain_us;
    for (const OwnSteps& own : own_steps) {
      if (own.course.unprofiled_step_us > 0) plain_us.push_back(own.course.unprofiled_step_us);
    }
    // The time without it is that before the newest cycle.
    std::vector<double> profiled_us;
    for (const auto& [step, length_us] : steps_.length_us) {
      if (!boundaries_->steps.at(step).follows_previous) profiled_us.clear();
      profiled_us.push_back(length_us);
    }
    if (plain_us.empty() || profiled_us.empty()) return;
    const double step_us = lower_median(std::move(plain_us));
    steps_.overhead_us = lower_median(std::move(profiled_us)) - step_us;
    run_.run_info.add({"unprofiled_step_us", fmt::format("{:.1f}", step_us)});
    run_.run_info.add({"profiler_overhead", fmt::format("{:.4f}", steps_.overhead_us / step_us)});
  }

  ScannedSteps scanned_;
  std::optional<JobBoundaries> boundaries_;
  std::map<Rank, BusyRecord> records_;
  JobSteps steps_;
};

}  // namespace

extern const AnalysisKind job_steps_analysis{
    .tables = {&schema::job_step, &schema::phase, &schema::rank_step_time, &schema::clock_jump},
    .streams = {Stream::step_bounds, Stream::course, Stream::busy_times, Stream::messages},
    .needs = products<LaunchedSteps>(),
    .gives = products<JobSteps>(),
    .make = make_analysis<JobStepAnalysis>};

}  // namespace rankfold
