#pragma once

#include <map>
#include <numeric>
#include <vector>

#include "analysis/analysis.hpp"
#include "analysis/products.hpp"
#include "diagnosis/counted_work.hpp"
#include "diagnosis/job_details.hpp"
#include "diagnosis/thresholds.hpp"
#include "graph/rank_graph.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {

using graph::StepCalls;

/// Of a rank whose host runs ahead of its device: its work in each step that is no kernel and no call.
struct HostWork {
  Rank rank = 0;
  bool replays_graphs = false;
  CauseRows times;

  static auto fields(auto& self) { return std::tie(self.rank, self.replays_graphs, self.times); }
};

/// One rank of an MPI program.
struct SlicedRank {
  Rank rank = 0;
  std::vector<float> compute_us;  // By slice.

  static auto fields(auto& self) { return std::tie(self.rank, self.compute_us); }
};

/// One rank in one step, as the root sees it.
struct StepSample {
  Rank rank;
  StepId step;
  const StepParts& times;  // Between its own boundaries.
  const JobSteps::Row& row;
  const StepCalls* calls = nullptr;
  const CauseRows* delays = nullptr;  // Its host's work; else its idle time, if all samples have causes.
  uint32_t delay_row = 0;
  bool has_host_work = false;

  [[nodiscard]] double overlapped_us() const { return known_or(row.overlapped_us, 0); }

  /// What may hold its computing up: the host's own time where the graph has that, and else the idle time.
  [[nodiscard]] double delay_us(Cause cause) const {
    if (delays != nullptr) return delays->time_us(delay_row, cause);
    return cause == Cause::unknown ? times.idle_us : 0;
  }
  [[nodiscard]] double delay_us() const {
    if (!has_host_work) return times.idle_us;
    const auto times_us = delays->row_us(delay_row).values;
    return std::accumulate(times_us.begin(), times_us.end(), 0.0);
  }
};

/// The step times of the job, arranged for comparing each rank with its peers: the ranks of its
/// pipeline stage, which run the same program.
struct Workload {
  /// Collective; the root gets it. `steps` and `details` must outlive this.
  Workload(const Stages& job_stages, const JobSteps& steps, const graph::JobGraph& graph,
           const JobDetails& details, std::vector<CountedWork> own_work, const RunContext& run);
  /// Only these samples of `whole`, for comparing like with like. It lacks the rows that they point to.
  Workload(const Workload& whole, const std::vector<size_t>& indexes);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  std::vector<StepCalls> calls;  // By step and rank, as are the next two.
  std::vector<CountedWork> counted_work;
  std::vector<StepSample> samples;  // Each has some computing.
  std::vector<HostWork> host_work;  // By rank.
  std::vector<RankSet> stages;
  bool are_roles;  // As in Stages,
  std::optional<Rank> hub;
  std::map<Rank, std::vector<int32_t>> neighbours;  // and so are these.
  std::map<Rank, size_t> stage_of;
  std::map<std::pair<size_t, StepId>, std::vector<size_t>> peers;  // StepSample indexes, by stage and step.
  std::map<Rank, std::vector<size_t>> by_rank;
  std::map<StepId, double> step_us;             // The job's, of the steps with samples,
  const std::map<StepId, double>& all_step_us;  // and of all.
  const JobSlices& slices;
  std::vector<SlicedRank> sliced_ranks;  // By rank; none unless this is an MPI program.
  const Replicas& replicas;
  Engine engine;
  const std::map<StepId, JobSteps::Served>& served;
  std::set<StepId> first_steps;  // Of each replica.

  /// Of the transfers' time: that beyond what the quicker of their like take.
  [[nodiscard]] double held_up_share() const;
  [[nodiscard]] bool are_transfers_held_up() const { return held_up_share() > 0.5; }
  [[nodiscard]] double mean_step_us() const;
  [[nodiscard]] std::vector<StepId> steps_of(Rank rank, FunctionRef<bool(StepId)> is_wanted) const;
  /// The sample must exist.
  [[nodiscard]] size_t index_of(Rank rank, StepId step) const;
  [[nodiscard]] bool has_steps() const { return step_us.empty() || step_us.rbegin()->first != unmarked_step; }
  [[nodiscard]] bool is_pipeline() const { return stages.size() > 1 && !are_roles; }
  [[nodiscard]] bool has_causes() const { return !samples.empty() && has_all_causes_; }
  /// Ranks of different replicas have no step in common.
  [[nodiscard]] bool step_together(Rank one, Rank other) const {
    return replicas.of_rank(one) == replicas.of_rank(other);
  }

 private:
  void add(const StepSample& sample);
  void find_delays(StepSample& sample, const JobDetails& details) const;

  bool has_all_causes_;
};

/// In rows that are by step and rank. Null if there is none.
template <class Row>
const Row* find_row(const std::vector<Row>& rows, Rank rank, StepId step) {
  const auto found = std::partition_point(rows.begin(), rows.end(), [&](const Row& row) {
    return std::tie(row.step, row.rank) < std::tie(step, rank);
  });
  return found != rows.end() && found->step == step && found->rank == rank ? &*found : nullptr;
}

/// Collective. At the root, every process's rows by step and rank.
template <class Row>
std::vector<Row> gather_rows(std::vector<Row> rows, Communicator& processes) {
  rows = concatenate(processes, std::move(rows));
  sort_items(rows,
             [](const Row& a, const Row& b) { return std::tie(a.step, a.rank) < std::tie(b.step, b.rank); });
  return rows;
}

}  // namespace rankfold::diagnosis
