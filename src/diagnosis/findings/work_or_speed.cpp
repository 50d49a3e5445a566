#include "diagnosis/findings/work_or_speed.hpp"

#include "support/statistics.hpp"

namespace rankfold::diagnosis {
namespace {

struct Measure {
  const char* name;
  float CountedWork::*amount;
  /// The same calls may work on larger tensors. A kernel's name states its tiles, and so hardly can.
  bool can_show_sameness;
};

constexpr auto measures = std::to_array<Measure>({{"FLOPs", &CountedWork::flops, true},
                                                  {"thread blocks", &CountedWork::block_count, true},
                                                  {"kernels", &CountedWork::kernel_count, true},
                                                  {"operator calls", &CountedWork::operator_count, false}});

}  // namespace

Reading compare_work(Suspect& suspect, const Workload& workload,
                     FunctionRef<bool(const StepSample&)> is_usual) {
  std::vector<size_t> own;
  std::vector<size_t> usual;
  for (size_t index = 0; index < workload.samples.size(); ++index) {
    const StepSample& sample = workload.samples[index];
    const bool is_own = suspect.ranks.contains(sample.rank);
    if (suspect.covers(sample.step) && (is_own || is_usual(sample))) (is_own ? own : usual).push_back(index);
  }
  return compare_work(suspect, workload, own, usual,
                      suspect.numbers.at("compute_us") / suspect.numbers.at("usual_compute_us") - 1);
}

Reading compare_work(Suspect& suspect, const Workload& workload, const std::vector<size_t>& own,
                     const std::vector<size_t>& usual, double more_time) {
  std::array<std::vector<const CountedWork*>, 2> sides;  // The usual, and its own.
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const size_t index : side == 0 ? usual : own) {
      const StepSample& sample = workload.samples[index];
      if (const CountedWork* work = find_row(workload.counted_work, sample.rank, sample.step))
        sides.at(side).push_back(work);
    }
  }
  std::optional<Reading> found;
  for (const Measure& measure : measures) {
    std::array<double, 2> means{};
    for (size_t side = 0; side < sides.size(); ++side) {
      for (const CountedWork* work : sides.at(side))
        means.at(side) += work->*measure.amount / static_cast<double>(sides.at(side).size());
    }
    if (!(means[0] > 0 && means[1] > 0)) continue;
    const Reading reading = reading_of(means[1] / means[0] - 1, more_time);
    if (reading != Reading::more_work && (found || !measure.can_show_sameness)) continue;
    found = reading;
    suspect.names["work"] = measure.name;
    suspect.numbers["more_work"] = means[1] / means[0] - 1;
    suspect.numbers["amount"] = means[1];
    suspect.numbers["usual_amount"] = means[0];
    if (reading == Reading::more_work) break;
  }
  return found.value_or(Reading::open);
}

bool is_work_even(const Workload& workload, double more_time) {
  std::vector<double> more_work;
  for (const auto& [key, peers] : workload.peers) {
    std::vector<double> flops;
    for (const size_t index : peers) {
      const StepSample& sample = workload.samples[index];
      const CountedWork* work = find_row(workload.counted_work, sample.rank, sample.step);
      if (work == nullptr || 2 * work->counted_us < sample.times.compute_us) return false;
      flops.push_back(work->flops);
    }
    more_work.push_back(lower_quantile(flops, 1) / lower_median(flops) - 1);
  }
  return reading_of(mean(more_work), more_time) == Reading::same_work;
}

graph::Edit shared_out(const graph::Edit& removal, const Workload& workload, bool crosses_stages) {
  std::map<std::pair<size_t, StepId>, std::pair<double, double>> pools;  // The time, and how many share it.
  const auto key_of = [&](size_t stage, StepId step) { return std::pair(crosses_stages ? 0 : stage, step); };
  for (const graph::Edit::Change& change : removal.changes)
    pools[key_of(workload.stage_of.at(change.rank), change.step)].first -= change.time_us;
  for (const auto& [key, peers] : workload.peers) {
    if (const auto pool = pools.find(key_of(key.first, key.second)); pool != pools.end())
      pool->second.second += static_cast<double>(peers.size());
  }
  graph::Edit edit = removal;
  for (const auto& [key, peers] : workload.peers) {
    const auto pool = pools.find(key_of(key.first, key.second));
    for (const size_t index : pool == pools.end() ? std::span<const size_t>() : peers)
      edit.changes.emplace_back(workload.samples[index].rank, key.second, Cause::compute,
                                pool->second.first / pool->second.second);
  }
  return edit;
}

}  // namespace rankfold::diagnosis
