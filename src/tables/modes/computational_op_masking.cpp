#include <set>

#include "analysis/analysis.hpp"
#include "analysis/interval_index.hpp"
#include "model/mode_schema.hpp"
#include "model/step_meter.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace modes {
namespace {

using RoleSet = std::vector<std::string_view>;

std::vector<RoleSet> role_sets_in(std::string_view text) {
  std::vector<RoleSet> sets;
  for (const std::string_view list : split(text, ';')) {
    RoleSet roles = split(list, ',');
    for (std::string_view& role : roles) role = trimmed(role);
    std::erase(roles, "");
    if (!roles.empty() && std::find(sets.begin(), sets.end(), roles) == sets.end())
      sets.push_back(std::move(roles));
  }
  return sets;
}

class MaskingScan final : public TypedScan<MaskingScan> {
 public:
  MaskingScan(const RankContext& rank, const RunContext& run) : rank_(rank), run_(run) {}

  void add(std::span<const Kernel> batch) {
    for (const Kernel& kernel : batch) work_.push_back({kernel.start_ns, kernel.end_ns});
  }
  void add(std::span<const BusyTime> batch) {
    has_busy_times_ = true;
    for (const BusyTime& busy : batch) {
      if (busy.activity == Activity::compute) work_.push_back({busy.start_ns, busy.end_ns});
    }
  }
  void add(std::span<const Message> batch) {
    for (const Message& message : batch) {
      const auto [role, is_new] = roles_.try_emplace(message.group, "unnamed");
      const Group* group = is_new ? run_.job.declared_by_name_or_id(rank_.symbols[message.group]) : nullptr;
      if (group != nullptr && !group->role.empty()) role->second = group->role;
      work_.push_back({message.start_ns, message.end_ns, &role->second});
      is_trace_ = !message.has_stated_name;
    }
  }
  void add(std::span<const Span> batch) {
    marked_steps_.insert(marked_steps_.end(), batch.begin(), batch.end());
  }
  void add(std::span<const StepBounds> batch) { bounds_.insert(bounds_.end(), batch.begin(), batch.end()); }

  void discard(Stream stream) override {
    if (stream == Stream::step_bounds) bounds_.clear();
    if (stream == Stream::step_ranges) marked_steps_.clear();
    if (stream == Stream::timeline_messages) roles_.clear();
    std::erase_if(work_, [&](const Busy& busy) {
      return busy.role != nullptr ? stream == Stream::timeline_messages
                                  : stream == Stream::kernels || stream == Stream::busy_times;
    });
  }

  void finish() override {
    if (roles_.empty()) return;
    if (std::all_of(work_.begin(), work_.end(), [](const Busy& busy) { return busy.role != nullptr; })) {
      return run_.issues.add({IssueCode::missing_table, "kernel", rank_.profile.path,
                              "without any computing, all communication would pass for exposed",
                              Severity::warning, rank_.rank, true});
    }
    const std::vector<RoleSet> sets = used_sets();
    const std::vector<Interval> steps = own_steps();
    if (sets.empty())
      report_unfit("group of --parallel_types",
                   "computational_op_masking needs groups with those roles, which parallel_group_info or a "
                   "group's description gives",
                   rank_, run_.issues);
    if (steps.empty())
      report_unfit("steps", "computational_op_masking needs a profiler's schedule", rank_, run_.issues);
    sort_by(work_, &Busy::start_ns);
    write_rows(rank_.tables, schema::masking, rank_.rank, [&](RowSink& rows) {
      for (const RoleSet& set : sets) add_rows(set, steps, rows);
    });
  }

 private:
  struct Busy {
    int64_t start_ns;
    int64_t end_ns;
    const std::string_view* role = nullptr;  // None for computing.
  };

  /// Frameworks on GPUs name their groups as they like, so there the default falls back on those in use.
  [[nodiscard]] std::vector<RoleSet> used_sets() const {
    const std::string& given = run_.options.parallel_types;
    std::set<std::string_view> used;
    for (const auto& [group, role] : roles_) used.insert(role);
    std::vector<RoleSet> sets =
        role_sets_in(given.empty() ? std::string_view("dp,edp;edp;dp;ep;pp;mp;tp") : given);
    std::erase_if(sets, [&](const RoleSet& set) {
      return std::find_first_of(set.begin(), set.end(), used.begin(), used.end()) == set.end();
    });
    if (!sets.empty() || !given.empty() || !is_trace_) return sets;
    for (const std::string_view role : used) sets.push_back({role});
    return sets;
  }

  /// A trace's host may run far ahead of its device, so its steps are those in which the work ran.
  std::vector<Interval> own_steps() {
    if (!has_busy_times_ || (!is_trace_ && !marked_steps_.empty())) return marked_steps_;
    std::vector<Interval> steps;
    steps.reserve(bounds_.size());
    for (const StepBounds& step : bounds_)
      steps.push_back(
          {step.step == unmarked_step ? no_symbol : rank_.symbols.intern(std::to_string(step.step)),
           step.start_ns, step.end_ns});
    return steps;
  }

  void add_rows(const RoleSet& set, const std::vector<Interval>& steps, RowSink& rows) const {
    const IntervalIndex index(steps);
    std::vector<StepMeter> meters(steps.size());
    for (const Busy& busy : work_) {
      if (busy.role != nullptr && std::find(set.begin(), set.end(), *busy.role) == set.end()) continue;
      index.for_each_part(busy, [&](size_t step, const Busy& part) {
        meters[step].add(part.role == nullptr ? Activity::compute : Activity::communication, part.start_ns,
                         part.end_ns);
      });
    }
    const std::string name = join({set.begin(), set.end()}, "+");
    for (size_t step = 0; step < steps.size(); ++step) {
      const StepTimes times = meters[step].times();
      const auto step_ns = static_cast<double>(steps[step].duration_ns());
      const double all_ns = std::round(1e3 * known_or(times.communication_us, 0));
      const double exposed_ns = std::round(1e3 * known_or(times.exposed_communication_us, 0));
      rows.add({step_number(rank_.symbols[steps[step].step]), name, steps[step].start_ns, steps[step].end_ns,
                std::llround(all_ns), quotient(all_ns, step_ns), std::llround(exposed_ns),
                std::round(1e5 * quotient(exposed_ns, step_ns)) / 1e5, rank_.rank});
    }
  }

  RankContext rank_;
  const RunContext& run_;
  std::vector<Busy> work_;
  std::map<Symbol, std::string_view> roles_;  // By group.
  std::vector<Interval> marked_steps_;
  std::vector<StepBounds> bounds_;
  bool has_busy_times_ = false;
  bool is_trace_ = false;
};

class Masking final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<MaskingScan>(rank, run_);
  }
};

}  // namespace
}  // namespace modes

extern const AnalysisKind masking_mode{
    .modes = {"computational_op_masking"},
    .tables = {&schema::masking},
    .streams = {Stream::kernels, Stream::busy_times, Stream::timeline_messages, Stream::step_ranges,
                Stream::step_bounds},
    .required_streams = {Stream::timeline_messages},
    .make = make_analysis<modes::Masking>};

}  // namespace rankfold
