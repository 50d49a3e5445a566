#pragma once

#include <array>

#include "model/rank_set.hpp"
#include "rankfold/result.hpp"
#include "study/hang_summary.hpp"
#include "study/serving_summary.hpp"

namespace rankfold {

/// A result on one screen.
struct Summary {
  struct Cause {
    std::string code;
    std::string subject;
    int64_t count;
  };
  struct Part {
    std::string_view name;
    double time_us;  // Mean over ranks and steps.
  };
  struct Finding {
    std::string kind;
    double cost_us;
    std::string evidence;
    RankSet ranks;
    OwnedText cause;
    OwnedText location;
    OwnedText advice;
    int64_t id = 0;
  };
  using Bottleneck = Result::Bottleneck;
  struct Hotspot {
    std::string kind;
    std::string name;
    double time_us;  // Mean over ranks and steps.
  };
  struct Gain : Hotspot {
    double gain_us;  // In a step, if it takes half as long.
  };
  struct Waiting {
    std::string kind;
    std::string call;
    double time_us;  // Mean over ranks and steps.
    RankSet ranks;   // That wait at least half as long as the one that waits most.
  };
  struct Phase {
    std::string name;
    int64_t step_count;
    double time_us;
    OwnedText calls;
    double parallel_efficiency, load_balance, serialisation_efficiency, transfer_efficiency;
    double imbalance_us, serialisation_us, transfer_us;
  };
  /// Of MPI, with one rank's times over the whole capture.
  struct Call {
    std::string name;
    OwnedText region;
    int64_t count;
    double size_bytes, waiting_us, least_us, mean_us, most_us;
    Rank most_rank;
  };
  struct Caveat {
    std::string code;
    std::string detail;
    bool matters;
  };
  struct Trace {
    Rank rank;
    std::string reason;
    std::string path;
    std::optional<int64_t> step;
  };

  double expected_ranks = unknown;
  double found_ranks = unknown;
  std::optional<bool> is_complete;  // msprof-analyze does not record it.
  std::vector<Cause> warnings;
  HangSummary dumps;
  ServingSummary serving;

  std::vector<double> steps_us;
  bool has_step_markers = true;
  double inferred_rounds = unknown;  // In each step, if the steps were inferred.
  OwnedText step_source;
  double unprofiled_step_us = unknown;
  double profiler_overhead = unknown;  // As a share of that.
  double covered_share = unknown;
  std::vector<Phase> phases;       // The longest first,
  std::vector<Call> calls;         // as are these.
  std::vector<std::string> roles;  // A sentence on each.
  /// Compute, transfer, waiting and idle; or, where waiting was not traced, compute, communication and idle.
  std::vector<Part> parts;
  std::vector<Part> budget;                         // By cause.
  std::vector<Part> path_causes;                    // Of the critical path, the largest first,
  std::vector<std::pair<Rank, double>> path_ranks;  // as are these, with their times in a step.
  std::vector<Hotspot> hotspots;                    // The largest few of each kind.
  RankSet hotspot_ranks;                            // Empty if they are of all ranks.
  std::vector<Gain> gains;                          // The largest first.
  std::vector<Part> training_parts;
  std::vector<Waiting> waiting;  // In MPI, the largest first.
  double parallel_efficiency = unknown;
  double load_balance = unknown;

  double peak_resident_bytes = unknown;
  double peak_device_bytes = unknown;  // On the rank with the least room.
  RankSet growing_ranks;
  std::vector<std::string> memory;     // Sentences on those three.
  double step_tflops = unknown;        // Of a rank, over the whole step,
  double operator_tflops = unknown;    // and while the counted operators run.
  double peak_share = unknown;         // Of the first.
  OwnedText short_of_cores;            // A sentence on the ranks that were.
  std::vector<std::string> odd_hosts;  // One for each difference from most hosts.

  bool is_diagnosed = false;
  double slowdown = unknown;
  double replay_error = unknown;
  std::vector<Finding> findings;
  std::vector<Bottleneck> bottlenecks;
  std::vector<Caveat> caveats;
  std::vector<Trace> traces_to_open;
  std::string timeline_command;  // Empty if there is nothing to show.

  /// Of a job that left dumps, and no profile to diagnose.
  [[nodiscard]] bool has_only_dumps() const { return dumps.has_dumps() && steps_us.empty(); }
  [[nodiscard]] double share_of(const Part& part) const;
};

std::vector<Summary::Cause> warnings_in(const StoredResult& result);
std::vector<Summary::Finding> findings_in(const StoredResult& result);
/// In the mean over the ranks and the steps that count. Empty unless the job trains.
std::vector<Summary::Part> training_parts_in(const StoredResult& result);
std::vector<Summary::Bottleneck> bottlenecks_in(const StoredResult& result);
/// All but the probes' part and the traces to open.
Summary summarise_times(const StoredResult& result);
Summary summarise(const StoredResult& result);
std::string timeline_command_for(const std::string& result_path);
std::string summary_text(const Summary& summary);
/// Of the summary of `result`. Its paths are fit to pass on.
std::string summary_json(const Summary& summary, const StoredResult& result);

}  // namespace rankfold
