#include "align/job_boundaries.hpp"

#include "support/function_ref.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

void for_each_step(std::span<const JobSteps::Row> rows,
                   FunctionRef<void(std::span<const JobSteps::Row>)> visit) {
  for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
    end = std::find_if(first, rows.end(), [&](const JobSteps::Row& row) { return row.step != first->step; });
    visit({first, end});
  }
}

/// Bounded, so that no sum with a time overflows.
int64_t whole_ns(double time_us) { return std::llround(std::clamp(time_us * 1e3, -2e18, 2e18)); }

}  // namespace

JobBoundaries::JobBoundaries(const std::vector<JobSteps::Row>& rows, RankClocks clocks)
    : clocks_(std::move(clocks)) {
  join_unrelated_clocks(rows);
  for_each_step(rows, [&](Rows step_rows) { measure(step_rows); });

  std::vector<double> lengths_us;
  for (const auto& [id, step] : steps) {
    if (step.flaw == StepFlaw::none && step.length_us > 0) lengths_us.push_back(step.length_us);
  }
  if (lengths_us.size() > 1) {
    const double usual_us = lower_median(std::move(lengths_us));
    for_each_step(rows, [&](Rows step_rows) { find_late_start(step_rows, usual_us); });
    constexpr double absurd_ratio = 1e5;  // A checkpoint of an hour among steps of 40 ms stays below it.
    for (auto& [id, step] : steps) {
      if (step.length_us > absurd_ratio * usual_us && step.flaw == StepFlaw::none)
        step.flaw = StepFlaw::absurd;
    }
  }
  set_flawed_steps_aside();
}

int64_t JobBoundaries::aligned_ns(Rank rank, StepId step, int64_t own_ns) const {
  const RankClock& clock = clocks_.at(rank);
  const int64_t steady_ns = own_ns - whole_ns(jump_in(clock.jumps_us, step));
  return steady_ns - whole_ns(clock.line.offset_at(microseconds_of(steady_ns) - clock.line.offset_us));
}

Interval JobBoundaries::on_clock_of(Rank rank, StepId id) const {
  const RankClock& clock = clocks_.at(rank);
  const auto own_ns = [&](int64_t time_ns) {
    return time_ns + whole_ns(clock.line.offset_at(microseconds_of(time_ns)) + jump_in(clock.jumps_us, id));
  };
  return {no_symbol, own_ns(steps.at(id).start_ns), own_ns(steps.at(id).end_ns)};
}

/// Ranks that no chain of meetings joins to the others are taken to begin their first common step with them.
void JobBoundaries::join_unrelated_clocks(Rows rows) {
  std::map<Rank, double> shifts_us;  // By reference rank.
  for_each_step(rows, [&](Rows step_rows) {
    std::map<Rank, int64_t> starts_ns;
    for (const JobSteps::Row& row : step_rows) {
      if (!row.bounds) continue;
      int64_t& start_ns = starts_ns.try_emplace(clocks_.at(row.rank).reference, INT64_MIN).first->second;
      start_ns = std::max(start_ns, aligned_ns(row.rank, row.step, row.bounds->start_ns));
    }
    if (starts_ns.empty()) return;
    auto known = std::find_if(starts_ns.begin(), starts_ns.end(),
                              [&](auto& entry) { return shifts_us.contains(entry.first); });
    if (known == starts_ns.end()) known = starts_ns.begin();
    const double known_shift_us = shifts_us[known->first];
    for (const auto& [reference, start_ns] : starts_ns)
      shifts_us.try_emplace(reference, microseconds_of(start_ns - known->second) + known_shift_us);
  });
  for (auto& [rank, clock] : clocks_) {
    clock.line.offset_us += shifts_us[clock.reference];
    clock.line.at_us -= shifts_us[clock.reference];
  }
}

void JobBoundaries::measure(Rows step_rows) {
  const StepId id = step_rows.front().step;
  const Step* previous =
      id != unmarked_step && steps.contains(id - 1) && steps[id - 1].is_timed ? &steps[id - 1] : nullptr;
  Step step{.start_ns = INT64_MIN, .end_ns = INT64_MIN};
  double longest_us = unknown;
  for (const JobSteps::Row& row : step_rows) {
    longest_us = std::fmax(longest_us, row.own.total_us());
    if (!row.bounds) continue;
    step.is_timed = true;
    step.start_ns = std::max(step.start_ns, aligned_ns(row.rank, id, row.bounds->start_ns));
    step.end_ns = std::max(step.end_ns, aligned_ns(row.rank, id, row.bounds->end_ns));
    step.follows_previous = step.follows_previous || (previous != nullptr && row.bounds->follows_previous);
    const double jump_us = clock_jump_us(row.rank, id);
    const double earlier_jump_us = previous != nullptr ? clock_jump_us(row.rank, id - 1) : jump_us;
    const bool has_jumped =
        std::abs(jump_us - earlier_jump_us) > 0.1 * std::max(std::abs(jump_us), std::abs(earlier_jump_us));
    const StepFlaw flaw = row.bounds->flaw != StepFlaw::none ? row.bounds->flaw
                          : has_jumped                       ? StepFlaw::clock_jump
                                                             : StepFlaw::none;
    if (flaw == StepFlaw::none) continue;
    step.flawed_ranks.emplace_back(row.rank, flaw);
    if (step.flaw == StepFlaw::none) step.flaw = flaw;
  }
  if (step.follows_previous) step.start_ns = previous->end_ns;
  // If the clock that the others are aligned to was set back, the next step must still begin at this one's
  // end.
  step.flaw == StepFlaw::clock_jump ? step.start_ns = std::min(step.start_ns, step.end_ns)
                                    : step.end_ns = std::max(step.end_ns, step.start_ns);
  step.length_us = step.is_timed ? microseconds_of(step.end_ns - step.start_ns) : longest_us;
  steps[id] = std::move(step);
}

/// The others have waited for such a rank, and it has joined them in mid-step. A pipeline's ranks begin less
/// than a step apart.
void JobBoundaries::find_late_start(Rows step_rows, double usual_us) {
  constexpr double least_steps_late = 3;
  Step& step = steps.at(step_rows.front().step);
  if (step.follows_previous || step.flaw != StepFlaw::none) return;
  std::vector<std::pair<int64_t, Rank>> starts_ns;
  for (const JobSteps::Row& row : step_rows) {
    if (row.bounds) starts_ns.emplace_back(aligned_ns(row.rank, row.step, row.bounds->start_ns), row.rank);
  }
  sort_items(starts_ns);
  for (const auto& [start_ns, rank] : starts_ns) {
    if (microseconds_of(start_ns - starts_ns.front().first) > least_steps_late * usual_us)
      step.flawed_ranks.emplace_back(rank, step.flaw = StepFlaw::late_start);
  }
}

/// With no sound step, doubtful ones are better than none.
void JobBoundaries::set_flawed_steps_aside() {
  const bool has_sound_step = std::any_of(
      steps.begin(), steps.end(), [](const auto& entry) { return entry.second.flaw == StepFlaw::none; });
  for (auto& [id, step] : steps)
    step.is_set_aside = step.flaw == StepFlaw::empty || step.flaw == StepFlaw::outside_window ||
                        (step.flaw != StepFlaw::none && has_sound_step);
}

}  // namespace rankfold
