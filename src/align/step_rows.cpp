#include "align/step_rows.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

/// Takes time off these parts, in this order, until their total is no more than `length_us`.
void shrink_to(StepParts& parts, double length_us, std::initializer_list<double StepParts::*> order) {
  for (const auto part : order)
    parts.*part -= std::clamp(parts.total_us() - length_us, 0.0, std::max(0.0, parts.*part));
  parts.copy_us = std::min(parts.copy_us, parts.idle_us);
}

void fit_to_bounds(StepParts& totals, const StepBounds& bounds) {
  const double length_us = microseconds_of(bounds.end_ns - bounds.start_ns);
  totals.idle_us += std::max(0.0, length_us - totals.total_us());
  shrink_to(totals, length_us, {&StepParts::idle_us, &StepParts::communication_us, &StepParts::compute_us});
}

/// For each step, the whole of the rank's capture around it.
std::map<StepId, Interval> captures_of(const std::vector<StepBounds>& bounds) {
  std::map<StepId, Interval> captures;
  for (auto first = bounds.begin(), end = first; first != bounds.end(); first = end) {
    end = std::find_if(std::next(first), bounds.end(),
                       [](const StepBounds& step) { return !step.follows_previous; });
    for (auto step = first; step != end; ++step)
      captures[step->step] = {no_symbol, first->start_ns, std::prev(end)->end_ns};
  }
  return captures;
}

/// At the root: the job's steps on each rank's clock, as far as the rank recorded them.
RankIntervals recorded_intervals(const JobSteps& steps, const JobBoundaries& job,
                                 const std::vector<OwnSteps>& own_steps) {
  RankIntervals intervals;
  for (const OwnSteps& own : own_steps) {
    if (own.parts.empty()) continue;
    std::vector<Interval> recorded;
    for (const auto& [id, capture] : captures_of(own.bounds)) {
      if (steps.set_aside.contains(id)) continue;
      const Interval step = job.on_clock_of(own.rank, id);
      recorded.push_back({no_symbol, std::clamp(step.start_ns, capture.start_ns, capture.end_ns),
                          std::clamp(step.end_ns, capture.start_ns, capture.end_ns)});
    }
    if (!recorded.empty()) intervals[own.rank] = std::move(recorded);
  }
  return intervals;
}

void find_stand_ins(JobSteps& steps, const std::vector<OwnSteps>& own_steps, const JobBoundaries& job) {
  for (const OwnSteps& own : own_steps) {
    const StepBounds* first = nullptr;  // Of those that follow each other.
    for (auto step = own.bounds.begin(); step != own.bounds.end() && !own.parts.empty(); ++step) {
      if (steps.set_aside.contains(step->step) || !step->follows_previous) first = nullptr;
      if (steps.set_aside.contains(step->step)) continue;
      if (first == nullptr) first = &*step;
      if (std::next(step) != own.bounds.end() && std::next(step)->follows_previous) continue;
      const int64_t length_ns = std::min(job.on_clock_of(own.rank, first->step).start_ns - first->start_ns,
                                         job.on_clock_of(own.rank, step->step).end_ns - step->end_ns);
      if (length_ns > 0)
        steps.stand_ins[{own.rank, step->step}] = {no_symbol, first->start_ns, first->start_ns + length_ns};
    }
  }
}

void cut_timelines(JobSteps& steps, const JobBoundaries& job, const std::vector<OwnSteps>& own_steps,
                   TimelineCutter cut) {
  auto parts = cut(recorded_intervals(steps, job, own_steps));
  find_stand_ins(steps, own_steps, job);
  RankIntervals stand_ins;
  for (const auto& [place, interval] : steps.stand_ins) stand_ins[place.first].push_back(interval);
  auto more_parts = cut(std::move(stand_ins));
  struct Untaken {
    const StepParts* own = nullptr;
    const StepParts* more = nullptr;
  };
  std::vector<Untaken> by_rank(own_steps.empty() ? 0 : own_steps.back().rank + 1);
  for (const auto& [rank, own] : parts) by_rank[rank].own = own.data();
  for (const auto& [rank, more] : more_parts) by_rank[rank].more = more.data();
  for (JobSteps::Row& row : steps.rows) {
    if (!row.bounds) continue;
    Untaken& next = by_rank[row.rank];
    if (next.own != nullptr) row.cut = *next.own++;
    if (next.more == nullptr || !steps.stand_ins.contains({row.rank, row.step})) continue;
    const StepParts& more = *next.more++;
    for (const auto part :
         {&StepParts::compute_us, &StepParts::communication_us, &StepParts::idle_us, &StepParts::copy_us})
      row.cut.*part += more.*part;
  }
}

/// A rank whose record stops short of the job's boundary is waiting for the others. Where there are only
/// totals, a step that is longer than the job's began with waiting that the job's last step has counted.
void fit_to_job(JobSteps::Row& row, double length_us) {
  if (!is_known(row.cut.total_us())) return;
  row.unrecorded_us = std::max(0.0, length_us - row.cut.total_us());
  row.cut.communication_us += row.unrecorded_us;
  if (row.unrecorded_us == 0)
    shrink_to(row.cut, length_us,
              {&StepParts::communication_us, &StepParts::idle_us, &StepParts::compute_us});
}

}  // namespace

std::vector<JobSteps::Row> make_step_rows(const LaunchedSteps& launched_steps,
                                          const std::vector<OwnSteps>& own_steps) {
  std::vector<JobSteps::Row> rows;
  const auto by_place = [](const JobSteps::Row& a, const JobSteps::Row& b) {
    return std::tie(a.step, a.rank) < std::tie(b.step, b.rank);
  };
  std::set<Rank> with_inferred_steps;
  size_t timed_count = 0;
  for (const OwnSteps& own : own_steps) {
    if (own.bounds.front().inferred_rounds > 0) with_inferred_steps.insert(own.rank);
    timed_count += own.bounds.size();
  }
  rows.reserve(timed_count);
  launched_steps.rows.for_each([&](const LaunchedSteps::Row& launched) {
    const StepTimes& times = launched.times;
    const StepId step = step_id_of(launched.step);
    if (step == unmarked_step && with_inferred_steps.contains(launched.rank)) return;
    rows.push_back(
        {.step = step,
         .rank = launched.rank,
         .overlapped_us = times.overlapped_us,
         .own = {times.computing_us, times.exposed_communication_us, times.free_us, times.memory_only_us}});
  });
  // Of a rank's several devices, the one that took longest.
  const auto keep_longest = [&] {
    const auto order_of = [](const JobSteps::Row& row) {
      return std::tuple(row.step, row.rank, -known_or(row.own.total_us(), -1),
                        -known_or(row.own.compute_us, -1));
    };
    sort_items(rows, [&](auto& a, auto& b) { return order_of(a) < order_of(b); });
    rows.erase(std::unique(rows.begin(), rows.end(), [&](auto& a, auto& b) { return !by_place(a, b); }),
               rows.end());
  };
  keep_longest();
  const auto launched_count = std::ssize(rows);
  for (const auto& [rank, bounds, parts, course] : own_steps) {
    for (size_t index = 0; index < bounds.size(); ++index) {
      const JobSteps::Row wanted{bounds[index].step, rank};
      const auto found = std::lower_bound(rows.begin(), rows.begin() + launched_count, wanted, by_place);
      JobSteps::Row& row = found != rows.begin() + launched_count && !by_place(wanted, *found)
                               ? *found
                               : rows.emplace_back(wanted);
      row.bounds = bounds[index];
      parts.empty() ? fit_to_bounds(row.own, bounds[index]) : void(row.own = parts[index]);
    }
  }
  if (std::ssize(rows) > launched_count) keep_longest();
  return rows;
}

void cut_step_rows(JobSteps& steps, const JobBoundaries& job, const std::vector<OwnSteps>& own_steps,
                   TimelineCutter cut) {
  for (JobSteps::Row& row : steps.rows) {
    if (row.bounds) row.clock_jump_us = job.clock_jump_us(row.rank, row.step);
    if (row.bounds) row.job_interval = job.on_clock_of(row.rank, row.step);
    row.cut = row.own;
  }
  cut_timelines(steps, job, own_steps, cut);
  for (JobSteps::Row& row : steps.rows) {
    // The time of lost kernels would pass for idleness.
    if (row.bounds && row.bounds->flaw == StepFlaw::lost_kernels)
      row.own = row.cut = {unknown, unknown, unknown, unknown};
    fit_to_job(row, steps.length_us.at(row.step));
  }
}

}  // namespace rankfold
