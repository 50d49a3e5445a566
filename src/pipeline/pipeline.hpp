#pragma once

#include "output/result_folder.hpp"
#include "parallel/communicator.hpp"
#include "pipeline/plan.hpp"

namespace rankfold {

/// Hears of a run as it goes, at the root only.
class RunListener {
 public:
  virtual ~RunListener() = default;
  /// From one thread at a time.
  virtual void on_progress(int32_t /*ranks_read*/, int32_t /*rank_count*/) {}
  virtual void on_advice(const std::string& /*advice*/) {}
  /// The staged database is finished, and may be read here while other files are made of it.
  virtual void on_database(const std::string& /*staged_path*/) {}
  /// The database is staged and finished; files staged now are published with it.
  virtual void before_publishing(ResultFolder& /*folder*/) {}
};

/// The whole merge, for one process and for many. Collective. Only the root's result is filled in,
/// but for `is_complete`. SharedFailure and UsageError are thrown by every process; after any other
/// exception the caller must abort the rest.
MergeResult run_merge(const Plan& plan, Communicator& processes, RunListener& listener);

inline bool is_thrown_by_all(const std::exception& error) {
  return dynamic_cast<const UsageError*>(&error) != nullptr ||
         dynamic_cast<const SharedFailure*>(&error) != nullptr;
}

}  // namespace rankfold
