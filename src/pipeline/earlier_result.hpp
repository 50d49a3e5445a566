#pragma once

#include "analyses/analysis.hpp"
#include "pipeline/plan.hpp"

namespace rankfold {

/// The published result to which a run adds a mode. It is only read: the run makes a new database,
/// which takes over whatever the run itself does not produce.
class EarlierResult {
 public:
  explicit EarlierResult(std::string path);

  [[nodiscard]] bool is_of_same_input(const Plan& plan, const Job& job, const Facts& facts) const;
  [[nodiscard]] bool has_text_files() const;

  /// Adds its labels and modes to `facts`, and the issues of causes that this run did not look for.
  void hand_on(const Plan& plan, Facts& facts, Issues& issues) const;
  void copy_other_tables(const std::string& new_path) const;

 private:
  [[nodiscard]] OwnedText info(const std::string& key) const;

  std::string path_;
  std::map<std::string, OwnedText> info_;
  Issues issues_;
};

}  // namespace rankfold
