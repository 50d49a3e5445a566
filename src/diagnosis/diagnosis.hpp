#pragma once

#include "align/clocks.hpp"
#include "diagnosis/findings/suspect.hpp"
#include "diagnosis/named_work.hpp"
#include "graph/replay.hpp"
#include "graph/wait_origins.hpp"

namespace rankfold::diagnosis {

/// What all ranks pay in every step.
struct Bottleneck {
  enum class Kind : uint8_t {
    idle,
    exposed_communication,
    pipeline_bubble,
    small_messages,  // From here on, parts of the exposed communication.
    misaligned_sizes,
    rdma_retransmission,
    bandwidth_contention,
    repeated_messages,
    late_prefetch
  };

  Kind kind = Kind::idle;
  Cause cause = Cause::unknown;  // If it is idle time.
  double cost_us = 0;
  RankSet ranks;                    // That wait for it, if not all do.
  double spent_us = unknown;        // By the usual one in a step, which other things may hide in part.
  std::optional<StepId> main_step;  // If one step of several holds most of it.
  double longest_us = unknown;      // If one unbroken wait does.
  bool is_untraced = false;         // Of communication: most of it may be waiting that we cannot see.
  std::string location;
  double transfer_share = 0;          // Of such a part: how much of all transfers it is.
  std::string sign;                   // Of such a part: what was seen.
  std::optional<graph::Edit> remedy;  // Of one that a setting spares, in place of those two.
  double overhead_us = 0;             // More of it, which is the profiler's own.
  bool is_dispatch = false;           // Of the host's code: most of it lies in short times between operators.
};

/// Sums over a phase's steps or slices.
struct PhaseTimes {
  double time_us = 0;
  double mean_compute_us = 0;
  double longest_compute_us = 0;
  double transfer_us = 0;  // That free transfers would save.
};

/// All that the root has found out.
struct Diagnosis {
  std::map<Rank, RankClock> clocks;
  uint64_t call_count = 0;
  uint64_t unmatched_count = 0;
  bool has_traffic = false;
  bool is_mpi_program = false;
  /// Some ranks are absent, some calls unmatched, or some ranks never meet the rest.
  bool has_blind_spots = false;
  Habits habits;  // Summed over the ranks.
  graph::StepEnds measured;
  graph::StepEnds replayed;  // With no wait as an input, not even those that nothing explains.
  graph::StepEnds replayed_as_priced;
  graph::StepEnds replayed_with_free_transfers;
  std::vector<graph::PathPart> critical_path;
  std::vector<graph::PathStay> own_path_stays;  // Each process has those of its ranks.
  std::vector<Suspect> findings;                // By falling cost,
  std::vector<Bottleneck> bottlenecks;          // as these are.
  std::vector<PhaseTimes> phases;
  double slowdown = 1;
  graph::Edit hidden_waits;
  graph::Edit
      all_remedies;  // Also of suspects too cheap to report, or reporting one would move other prices.
  std::vector<graph::WaitAccount> accounts;   // By step and rank.
  std::vector<graph::WaitState> wait_states;  // By rank.

  /// With fewer meetings than this, the ranks of a replay hardly depend on each other.
  [[nodiscard]] bool has_meetings() const { return 2 * unmatched_count < call_count; }
  [[nodiscard]] double replay_error() const {
    return replayed.empty() || measured.empty()
               ? unknown
               : graph::mean_step_us(replayed) / graph::mean_step_us(measured) - 1;
  }
};

/// Every price: how much shorter a step is in one replay than in another.
inline double price_us(const graph::StepEnds& before, const graph::StepEnds& after) {
  return graph::mean_step_us(before) - graph::mean_step_us(after);
}

/// What the diagnosis hands on. Beside the graph and the details, only the root's is filled.
struct Diagnosed {
  const Diagnosis& diagnosis;
  const Workload& workload;
  const JobDetails& details;
  graph::JobGraph& graph;
  const NamedWork& named_work;
};

}  // namespace rankfold::diagnosis
