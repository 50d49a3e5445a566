#include "diagnosis/rank_detail.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/interval_index.hpp"
#include "support/cached_map.hpp"
#include "support/workers.hpp"

namespace rankfold {

template <class Row>
void RankDetail::keep(SpooledRows<Row>& rows, std::span<const Row> batch, Symbol Row::*name) {
  for (const Row& row : batch) {
    if (row.*name >= is_used_.size()) is_used_.resize(2 * size_t{row.*name} + 1);
    is_used_[row.*name] = true;
    rows.add(row, spool_);
  }
}

void RankDetail::add(std::span<const StepBounds> batch) {
  added_bounds_.insert(added_bounds_.end(), batch.begin(), batch.end());
}
void RankDetail::add(std::span<const IdleTime> batch) { keep(idle_, batch, &IdleTime::place); }
void RankDetail::add(std::span<const SpanTotal> batch) { keep(totals_, batch, &SpanTotal::name); }

void RankDetail::discard(Stream stream) {
  if (stream == Stream::step_bounds) added_bounds_.clear();
  if (stream == Stream::idle_times) idle_ = {};
  if (stream == Stream::span_totals) totals_ = {};
}

void RankDetail::close(const Symbols& symbols) {
  idle_.close(spool_);
  totals_.close(spool_);
  last_answer_.reset();
  std::vector<StepBounds> bounds = std::exchange(added_bounds_, {});
  if (empty()) return;
  bounds_ = PagedArray(std::move(bounds));
  std::map<Symbol, std::string> names;
  for (Symbol symbol = 0; symbol < is_used_.size(); ++symbol) {
    if (is_used_[symbol]) names[symbol] = symbols[symbol].value_or("");
  }
  is_used_ = std::vector<bool>();
  names_ = spool_.store(pack(names));
}

void RankDetail::replace_bounds(std::vector<StepBounds> bounds) {
  bounds_ = PagedArray(std::move(bounds));
  has_new_bounds_ = true;
  last_answer_.reset();
}

std::vector<Interval> RankDetail::own_intervals() const {
  std::vector<Interval> intervals;
  intervals.reserve(bounds_.size());
  for (const StepBounds& step : bounds_) intervals.push_back({no_symbol, step.start_ns, step.end_ns});
  return intervals;
}

void RankDetail::for_each_idle_part(const std::vector<Interval>& intervals, const auto& visit) const {
  const IntervalIndex index(intervals);
  idle_.for_each([&](const IdleTime& idle) { index.for_each_part(idle, visit); });
}

RankCauses RankDetail::causes(const std::map<StepId, Interval>& job_steps,
                              const std::map<StepId, Interval>& stand_ins) const {
  std::map<StepId, Interval> own_steps;
  for (const StepBounds& step : bounds_) own_steps[step.step] = {no_symbol, step.start_ns, step.end_ns};
  std::vector<StepId> steps;
  std::vector<Interval> own;
  std::vector<Interval> cut;
  std::vector<Interval> more;
  for (const auto& [step, interval] : own_steps) {
    steps.push_back(step);
    own.push_back(interval);
    cut.push_back(job_steps.contains(step) ? job_steps.at(step) : interval);
    more.push_back(stand_ins.contains(step) ? stand_ins.at(step) : Interval());
  }
  std::vector<ByCause<double>> own_us(own.size());
  std::vector<ByCause<double>> cut_us(own.size());
  const auto add_up = [&](const std::vector<Interval>& intervals, std::vector<ByCause<double>>& sums_us) {
    for_each_idle_part(intervals, [&](size_t step, const IdleTime& idle) {
      sums_us[step][idle.cause] += microseconds_of(idle.end_ns - idle.start_ns);
    });
  };
  run_both([&] { add_up(own, own_us); }, [&] { add_up(cut, cut_us); });
  if (!stand_ins.empty()) add_up(more, cut_us);
  return {CauseRows(steps, own_us), CauseRows(steps, cut_us)};
}

std::vector<graph::IdleRun> RankDetail::idle_runs() const {
  std::vector<graph::IdleRun> runs;
  std::pair<size_t, uint32_t> between;  // The step and the messages before.
  ByCause<size_t> places;               // One more than the index of each cause's run.
  for_each_idle_part(own_intervals(), [&](size_t step, const IdleTime& idle) {
    if (std::exchange(between, {step, idle.earlier_message_count}) !=
        std::pair(step, idle.earlier_message_count))
      places = {};
    if (places[idle.cause] == 0) {
      runs.push_back({0, 0, bounds_[step].step, idle.cause});
      places[idle.cause] = runs.size();
    }
    graph::IdleRun& run = runs[places[idle.cause] - 1];
    const auto time_us = static_cast<float>(microseconds_of(idle.end_ns - idle.start_ns));
    // The middle of a long part, so that no rounding puts it beyond a neighbouring message.
    if (time_us > run.time_us) run.at_us = microseconds_of(std::midpoint(idle.start_ns, idle.end_ns));
    run.time_us += time_us;
  });
  return runs;
}

NamedTimes RankDetail::times_in(const std::vector<StepId>& steps) const {
  Bytes question = pack(steps);
  if (last_answer_ && last_answer_->steps.read() == question)
    return unpack<NamedTimes>(last_answer_->times.read());
  NamedTimes times = sum_up(steps);
  last_answer_ = {spool_.store(std::move(question)), spool_.store(pack(times))};
  return times;
}

NamedTimes RankDetail::sum_up(const std::vector<StepId>& steps) const {
  const auto is_asked = [&](StepId step) { return std::binary_search(steps.begin(), steps.end(), step); };
  std::vector<Interval> intervals;
  for (const StepBounds& step : bounds_) {
    if (is_asked(step.step)) intervals.push_back({no_symbol, step.start_ns, step.end_ns});
  }
  if (intervals.empty()) return {};
  NamedTimes times{static_cast<int64_t>(intervals.size())};
  CachedMap<std::pair<Cause, Symbol>, int64_t> idle_ns;
  const auto add_idle = [&](size_t /*step*/, const IdleTime& idle) {
    idle_ns.at({idle.cause, idle.place}, idle.place) += idle.end_ns - idle.start_ns;
    times.dispatch_ns += idle.is_dispatch ? idle.end_ns - idle.start_ns : 0;
    times.longest_idle_ns[idle.cause] =
        std::max(times.longest_idle_ns[idle.cause], idle.end_ns - idle.start_ns);
  };
  CachedMap<std::pair<SpanKind, Symbol>, NamedTimes::Total> totals;
  const auto add_total = [&](const SpanTotal& row) {
    // They were summed by the steps that it had before, and so stand only for most of the run.
    if (has_new_bounds_ ? 2 * intervals.size() > bounds_.size() : is_asked(row.step))
      totals.at({row.kind, row.name}, row.name).add({row.time_ns, row.call_count});
  };
  run_both([&] { for_each_idle_part(intervals, add_idle); }, [&] { totals_.for_each(add_total); });
  const auto names = unpack<std::map<Symbol, std::string>>(names_.read());
  for (const auto& [key, time_ns] : idle_ns.entries())
    times.idle_ns[{key.first, names.at(key.second)}] += time_ns;
  for (const auto& [key, total] : totals.entries())
    times.totals[{key.first, names.at(key.second)}].add(total);
  return times;
}

}  // namespace rankfold
