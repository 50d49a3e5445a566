#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/rank_clock.hpp"
#include "model/course.hpp"
#include "model/events.hpp"
#include "model/profile.hpp"
#include "model/spooled_rows.hpp"
#include "model/steps.hpp"

/// What one analysis gives to others. Only the root's copy is filled.
namespace rankfold {

struct UsedGroup {
  OwnedText name;
  bool is_point_to_point = false;
  RankSet members;  // As declared, else as seen.
  const Group* declared = nullptr;
};

struct UsedGroups {
  std::vector<UsedGroup> all;
};

/// The stages of a pipeline, from its first. The ranks of one do the same work, and so are peers.
struct Stages {
  bool are_roles = false;         // They make different calls, but are no pipeline.
  std::optional<Rank> hub;        // It deals with all the others, who deal only with it.
  std::vector<RankSet> all;       // A job without a pipeline is one stage. A rank may be in none.
  std::vector<RankSet> declared;  // Those that groups declared as pipelines reveal.
  /// Of each rank that sends with MPI: how far its receivers' numbers are from its own, sorted.
  std::map<Rank, std::vector<int32_t>> neighbours;
};

/// Each device's steps, with the work that they launched.
struct LaunchedSteps {
  struct Row {
    OwnedText step;
    Rank rank = 0;
    std::optional<int32_t> device;
    StepTimes times;
    bool is_outside_steps = false;

    static auto fields(auto& self) {
      return std::tie(self.step, self.rank, self.device, self.times, self.is_outside_steps);
    }
  };
  SpooledRows<Row> rows;  // By step, rank and device.
};

/// Where the time between two boundaries went.
struct StepParts {
  double compute_us = 0;
  double communication_us = 0;  // That no computing hides.
  double idle_us = 0;
  double copy_us = 0;  // A part of the idle time.

  [[nodiscard]] double total_us() const { return compute_us + communication_us + idle_us; }
};

/// Steps, or a stretch without steps, that do the same kind of work.
struct Phase {
  std::string name;
  int64_t step_count = 0;
  double time_us = 0;
  std::string calls;  // Of an MPI program: those that it makes.
};

/// The parts of an MPI program's run over which its ranks are compared.
struct JobSlices {
  struct Row {
    Rank rank = 0;
    std::vector<int64_t> ends_ns;    // On its own clock.
    double counted_work = unknown;   // As in Course,
    double message_bytes = unknown;  // and so is this.
  };
  bool are_rounds = false;
  bool hold_like_calls = false;  // They begin at the same call on all ranks.
  std::vector<StepId> steps;     // That each lies in,
  std::vector<uint32_t> phases;  // and the index of its phase.
  std::vector<Row> rows;         // By rank; none unless this is an MPI program.
};

/// The job's steps, which tile its time, less those that the capture spoils.
struct JobSteps {
  struct Row {
    StepId step = unmarked_step;
    Rank rank = 0;
    std::optional<StepBounds> bounds;  // None where the profile has only totals.
    Interval job_interval;             // The job's step on the rank's clock, if it has bounds.
    double clock_jump_us = 0;          // How far its clock has been set since most of its steps.
    double overlapped_us = unknown;
    StepParts own;             // Between the rank's own boundaries.
    StepParts cut;             // Between the job's.
    double unrecorded_us = 0;  // The part of `cut.communication_us` that lies outside the rank's capture.
    VaryingWork varying;       // Of a server.
  };
  std::map<StepId, double> length_us;
  std::set<StepId> set_aside;
  /// A rank that ends its last step early has begun its first one early too. So the time that the job's first
  /// step cuts off stands in for the unrecorded end of the last, and all of the rank's work counts once.
  std::map<std::pair<Rank, StepId>, Interval> stand_ins;
  RankClocks clocks;      // From a sample of the messages; empty where profiles have only totals.
  std::vector<Row> rows;  // By step and rank.
  std::set<Rank> ranks_with_new_bounds;  // Theirs are not those that their captures gave.
  std::vector<Phase> phases;             // The first is the longest of those that were judged.
  std::map<StepId, uint32_t> phase_of;   // Its index in those.
  JobSlices slices;

  /// What the profiler adds to a step, where `rankfold record` has timed some without it.
  double overhead_us = unknown;

  // Of a server.
  struct Served : ServedStep {
    bool is_uneven = false;  // Its ranks have batches of different sizes, of which this is the largest.
  };
  Engine engine = Engine::none;
  std::map<StepId, Served> served;
  std::map<int32_t, double> idling_us;  // Without requests, by replica.
};

}  // namespace rankfold
