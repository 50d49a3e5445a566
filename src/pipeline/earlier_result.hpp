#pragma once

#include "pipeline/plan.hpp"
#include "pipeline/run_record.hpp"

namespace rankfold {

/// The published result to which a run adds a mode. It is only read: the run makes a new database,
/// which takes over whatever the run itself does not produce.
class EarlierResult {
 public:
  explicit EarlierResult(std::string path);

  [[nodiscard]] bool can_take(const Plan& plan, const Job& job, const RunInfo& run_info) const;
  [[nodiscard]] bool has_text_files() const;

  /// Adds its labels and modes to `facts`, and the issues of causes that this run did not look for.
  /// If this run covers other ranks or steps, `job` becomes the earlier one.
  void hand_on(const Plan& plan, Job& job, RunInfo& run_info, Issues& issues);
  void copy_other_tables(const std::string& new_path) const;

 private:
  [[nodiscard]] OwnedText info(const std::string& key) const;

  [[nodiscard]] bool has_same_selection(const Plan& plan, const Job& job) const;

  std::string path_;
  bool keeps_own_tables_ = false;
  std::string_view outdated_table_;
  std::map<std::string, OwnedText> info_;
  Issues issues_;
};

}  // namespace rankfold
