#pragma once

#include "analyses/diagnosis/blame.hpp"
#include "analyses/diagnosis/replay.hpp"
#include "analyses/findings/suspect.hpp"
#include "analyses/matching/clocks.hpp"

namespace rankfold::diagnosis {

/// All that the root has found out.
struct Diagnosis {
  std::vector<StepCalls> calls;  // By rank and step.
  std::map<Rank, RankClock> clocks;
  uint64_t call_count = 0;
  uint64_t unmatched_count = 0;
  bool has_traffic = false;
  /// Some ranks are absent, some calls unmatched, or some ranks never meet the rest.
  bool has_blind_spots = false;

  StepEnds measured;
  StepEnds replayed;
  StepEnds replayed_with_free_transfers;

  std::vector<Suspect> findings;  // By falling cost.
  double slowdown = 1;
  Remedy hidden_waits;
  std::vector<WaitAccount> accounts;

  /// With fewer meetings than this, a replay would only repeat the recording.
  [[nodiscard]] bool can_replay() const { return 2 * unmatched_count < call_count; }
};

/// Writes the diagnosis tables and its keys of RunInfo.
void write_diagnosis(const Diagnosis& diagnosis, const Workload& workload, const RunContext& run,
                     TableStore& tables);

}  // namespace rankfold::diagnosis
