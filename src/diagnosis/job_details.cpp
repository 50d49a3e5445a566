#include "diagnosis/job_details.hpp"

#include <algorithm>
#include <functional>

#include "analysis/rank_owners.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

struct DetailQuestion {
  bool may_open = false;
  std::map<StepId, Interval> job_steps;
  std::map<StepId, Interval> stand_ins;
  std::vector<StepBounds> new_bounds;

  static auto fields(auto& self) {
    return std::tie(self.may_open, self.job_steps, self.stand_ins, self.new_bounds);
  }
};

/// Sums over ranks that come out the same in any order.
struct HotspotSums {
  struct Sum {
    NamedTimes::Total total;
    double most_us = -1;
    Rank most_rank = 0;

    void add(const Sum& other) {
      total.add(other.total);
      if (std::pair(other.most_us, most_rank) > std::pair(most_us, other.most_rank))
        std::tie(most_us, most_rank) = std::pair(other.most_us, other.most_rank);
    }
  };

  int64_t step_count = 0;
  std::map<std::pair<SpanKind, std::string>, Sum> by_name;

  void add(const HotspotSums& other) {
    step_count += other.step_count;
    for (const auto& [key, sum] : other.by_name) by_name[key].add(sum);
  }

  /// By falling time within each kind.
  [[nodiscard]] auto largest(size_t count_of_a_kind) const {
    std::vector<std::pair<std::pair<SpanKind, std::string>, Sum>> all(by_name.begin(), by_name.end());
    sort_items(all, [](const auto& a, const auto& b) {
      return std::pair(a.first.first, b.second.total.time_ns) <
             std::pair(b.first.first, a.second.total.time_ns);
    });
    std::map<SpanKind, size_t> counts;
    std::erase_if(all, [&](const auto& entry) { return ++counts[entry.first.first] > count_of_a_kind; });
    return all;
  }

  static auto fields(auto& self) { return std::tie(self.step_count, self.by_name); }
};

HotspotSums hotspot_sums_of(Rank rank, const NamedTimes& times) {
  constexpr size_t most_names = 2000;  // Some programs give each range a name of its own.
  HotspotSums sums{times.step_count};
  for (const auto& [key, total] : times.totals)
    sums.by_name[key] = {total, microseconds_of(total.time_ns) / static_cast<double>(times.step_count), rank};
  if (sums.by_name.size() <= most_names) return sums;
  const auto kept = sums.largest(most_names);
  return {times.step_count, {kept.begin(), kept.end()}};
}

}  // namespace

class JobDetails::Scan final : public RankScan {
 public:
  Scan(const RankContext& rank, JobDetails& all)
      : symbols_(rank.symbols), all_(all), held_{rank.rank, RankDetail(all.spool_), rank.deferred_read} {}

  void consume(Stream stream, const Batch& batch) override { held_.detail.consume(stream, batch); }
  void discard(Stream stream) override { held_.detail.discard(stream); }

  void finish() override {
    held_.detail.close(symbols_);
    const std::lock_guard lock(all_.mutex_);
    all_.own_.emplace(held_.rank, std::move(held_));
  }

 private:
  const Symbols& symbols_;
  JobDetails& all_;
  Held held_;
};

std::unique_ptr<RankScan> JobDetails::scan(const RankContext& rank) {
  return std::make_unique<Scan>(rank, *this);
}

void JobDetails::open(Held& held) const {
  /// A derivation also delivers rows that the merge has taken from elsewhere.
  struct DetailsOnly final : BatchSink {
    explicit DetailsOnly(RankDetail& target) : detail(target) {}
    void consume(Stream stream, const Batch& batch) override {
      if (RankDetail::streams.has(stream)) detail.consume(stream, batch);
    }
    void discard(Stream stream) override { detail.discard(stream); }
    RankDetail& detail;
  };
  Symbols symbols;
  Issues issues;
  DetailsOnly sink(held.detail);
  std::exchange(held.deferred_read, {})(RankDetail::streams, symbols, sink, issues);
  held.detail.close(symbols);
  for (Issue& issue : issues) issue.rank = held.rank;
  run_.issues.add_all(std::move(issues));
}

void JobDetails::load(const JobSteps& steps, const RankSet& wanted) {
  if (broadcast(run_.processes, covers_all_steps_)) return;
  std::vector<Rank> own_ranks;
  for (const auto& [rank, held] : own_) {
    if (!held.detail.empty()) own_ranks.push_back(rank);
  }
  const RankSet open_ranks(concatenate(run_.processes, std::move(own_ranks)));
  std::map<Rank, DetailQuestion> questions;
  for (const JobSteps::Row& row : steps.rows) {
    if (causes.contains(row.rank)) continue;
    const bool may_open = wanted.contains(row.rank);
    if (!may_open && !open_ranks.contains(row.rank)) continue;
    DetailQuestion& question = questions[row.rank];
    question.may_open = may_open;
    if (row.bounds) question.job_steps[row.step] = row.job_interval;
    if (row.bounds && steps.ranks_with_new_bounds.contains(row.rank))
      question.new_bounds.push_back(*row.bounds);
    if (const auto stand_in = steps.stand_ins.find({row.rank, row.step}); stand_in != steps.stand_ins.end())
      question.stand_ins[row.step] = stand_in->second;
  }
  auto answers =
      ask_owners(run_, own_, std::move(questions), [&](Held& held, const DetailQuestion& question) {
        if (question.may_open && held.deferred_read) open(held);
        if (!question.new_bounds.empty() && !held.detail.empty())
          held.detail.replace_bounds(question.new_bounds);
        return held.detail.causes(question.job_steps, question.stand_ins);
      });
  for (auto& [rank, answer] : answers) {
    if (!answer.own.empty()) causes[rank] = std::move(answer);
  }
  covers_all_steps_ =
      !causes.empty() && std::all_of(steps.rows.begin(), steps.rows.end(), [&](const JobSteps::Row& row) {
        return causes_of(row.rank, row.step).has_value();
      });
}

std::optional<StepCauses> JobDetails::causes_of(Rank rank, StepId step) const {
  const auto own = causes.find(rank);
  const auto row = own == causes.end() ? std::nullopt : own->second.own.row_of(step);
  return row ? std::optional(StepCauses{&own->second, *row}) : std::nullopt;
}

std::map<Rank, std::vector<NamedTimes>> JobDetails::times_in(
    std::map<Rank, std::vector<std::vector<StepId>>> steps) {
  return ask_owners(run_, own_, std::move(steps), [](const Held& held, const auto& lists) {
    std::vector<NamedTimes> times;
    times.reserve(lists.size());
    for (const std::vector<StepId>& list : lists) times.push_back(held.detail.times_in(list));
    return times;
  });
}

void JobDetails::for_each_own(FunctionRef<void(Rank, const RankDetail&)> visit) const {
  std::vector<const Held*> opened;
  for (const auto& [rank, held] : own_) {
    if (!held.detail.empty()) opened.push_back(&held);
  }
  run_.workers.for_each(opened.size(),
                        [&](size_t index) { visit(opened[index]->rank, opened[index]->detail); });
}

std::vector<Hotspot> JobDetails::hotspots(const JobSteps& steps,
                                          FunctionRef<void(Rank, const NamedTimes&)> visit) {
  constexpr size_t count_of_a_kind = 100;
  std::vector<StepId> kept;
  kept.reserve(steps.length_us.size());
  for (const auto& [step, length_us] : steps.length_us) kept.push_back(step);
  kept = broadcast(run_.processes, std::move(kept));
  HotspotSums own;
  for_each_own([&](Rank rank, const RankDetail& detail) {
    const NamedTimes times = detail.times_in(kept);
    visit(rank, times);
    const HotspotSums sums = hotspot_sums_of(rank, times);
    const std::lock_guard lock(mutex_);
    own.add(sums);
  });
  const HotspotSums all = reduce(run_.processes, std::move(own), std::mem_fn(&HotspotSums::add));
  std::vector<Hotspot> hotspots;
  for (const auto& [key, sum] : all.largest(count_of_a_kind)) {
    hotspots.push_back({key.first, key.second, sum.total.call_count,
                        microseconds_of(sum.total.time_ns) / static_cast<double>(all.step_count), sum.most_us,
                        sum.most_rank});
  }
  return hotspots;
}

}  // namespace rankfold
