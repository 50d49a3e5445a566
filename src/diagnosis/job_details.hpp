#pragma once

#include <mutex>

#include "analysis/analysis.hpp"
#include "diagnosis/rank_detail.hpp"

namespace rankfold {

struct Hotspot {
  SpanKind kind = SpanKind::kernel;
  std::string name;
  int64_t call_count = 0;
  double time_us = 0;  // In the mean over ranks and steps.
  double most_us = 0;  // On the rank that spends most in it, in the mean over steps.
  Rank most_rank = 0;
};

/// Why one rank was idle in one step.
struct StepCauses {
  const RankCauses* rank;
  uint32_t row;

  [[nodiscard]] ByCause<double> own_us() const { return rank->own.row_us(row); }
  [[nodiscard]] ByCause<double> cut_us() const { return rank->cut.row_us(row); }
};

/// The details of all ranks, each in the process that read it. load(), times_in() and hotspots() are
/// collective: they take the root's arguments, and give their results to the root.
class JobDetails {
 public:
  explicit JobDetails(const RunContext& run) : run_(run) {}

  /// For the streams of RankDetail.
  std::unique_ptr<RankScan> scan(const RankContext& rank);

  /// Adds to `causes` those of every rank that was read whole, and of the `wanted` ones, whose timelines are
  /// opened if they were not.
  void load(const JobSteps& steps, const RankSet& wanted);

  /// For each rank, the times of each list of steps.
  std::map<Rank, std::vector<NamedTimes>> times_in(std::map<Rank, std::vector<std::vector<StepId>>> steps);

  /// The largest of each kind, over the ranks in `causes`. Each rank's times are shown to `visit`, from many
  /// threads.
  std::vector<Hotspot> hotspots(const JobSteps& steps, FunctionRef<void(Rank, const NamedTimes&)> visit);

  /// From many threads, for this process's ranks that have details.
  void for_each_own(FunctionRef<void(Rank, const RankDetail&)> visit) const;

  [[nodiscard]] std::optional<StepCauses> causes_of(Rank rank, StepId step) const;
  /// True if it has the causes of every rank in every step.
  [[nodiscard]] bool covers_all_steps() const { return covers_all_steps_; }

  std::map<Rank, RankCauses> causes;

 private:
  struct Held {
    Rank rank;
    RankDetail detail;
    DeferredRead deferred_read;
  };
  class Scan;

  void open(Held& held) const;

  RunContext run_;
  Spool spool_{size_t{16} << 20};
  std::mutex mutex_;
  std::map<Rank, Held> own_;
  bool covers_all_steps_ = false;
};

}  // namespace rankfold
