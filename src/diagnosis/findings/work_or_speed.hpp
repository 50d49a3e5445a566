#pragma once

#include "diagnosis/findings/suspect.hpp"

/// A rank that computes longer has more to do, or does the same more slowly. docs/diagnosis.md has the table.
namespace rankfold::diagnosis {

enum class Reading : uint8_t { more_work, same_work, open };

/// Both are shares of what the others have.
inline Reading reading_of(double more_work, double more_time) {
  return more_work > more_time / 2   ? Reading::more_work
         : more_work < more_time / 4 ? Reading::same_work
                                     : Reading::open;
}

/// Compares the counted work of a suspect about computing with that of the samples that `is_usual` picks, and
/// adds that to its evidence.
Reading compare_work(Suspect& suspect, const Workload& workload,
                     FunctionRef<bool(const StepSample&)> is_usual);

/// The same for any two sets of samples, of which the first computes longer by the share `more_time`.
Reading compare_work(Suspect& suspect, const Workload& workload, const std::vector<size_t>& own,
                     const std::vector<size_t>& usual, double more_time);

/// True if most of the computing is counted, and the ranks that compute longest in each step have no more of
/// it.
bool is_work_even(const Workload& workload, double more_time);

/// The same time is taken from the same ranks, but is then shared among all their peers or, if it
/// `crosses_stages`, among all ranks.
graph::Edit shared_out(const graph::Edit& removal, const Workload& workload, bool crosses_stages);

}  // namespace rankfold::diagnosis
