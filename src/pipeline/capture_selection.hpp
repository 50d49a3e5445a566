#pragma once

#include "model/issue.hpp"
#include "model/job.hpp"
#include "pipeline/plan.hpp"

namespace rankfold {

struct CaptureUse {
  std::optional<Rank> rank;   // None: the capture is left out.
  bool keep_issues = false;   // What is wrong with a capture that another replaces does not matter.
  bool is_companion = false;  // A probe beside a profile.
  /// The rank's older captures that may be cycles of the same run, oldest first. Only reading can tell.
  std::vector<std::string> earlier_paths;

  static auto fields(auto& self) {
    return std::tie(self.rank, self.keep_issues, self.is_companion, self.earlier_paths);
  }
};

/// The one global decision: which capture stands for which rank of which job.
struct CaptureSelection {
  Job job;
  RankSites sites;
  std::vector<CaptureUse> uses;  // One for each profile.
  Issues issues;
  std::string profiler;
  bool has_text_input = false;
  int64_t captured_at_ms = 0;  // Of the newest; 0 if unknown.
};

/// The outcome does not depend on the order of `profiles`.
CaptureSelection select_captures(std::vector<RankProfile> profiles, const Plan& plan);

}  // namespace rankfold
