#pragma once

#include "pipeline/plan.hpp"
#include "readers/format.hpp"
#include "study/stored_result.hpp"
#include "support/workers.hpp"

namespace rankfold::timeline {

/// Opens the captures that a result was merged from, where the merge found them.
class ProfileFinder {
 public:
  ProfileFinder(const StoredResult& result, const Workers& workers);

  /// The rank's capture, after any earlier cycles of it. Throws InputError if it is gone.
  Captures captures_of(Rank rank);

 private:
  void open(const std::string& path);

  const Workers& workers_;
  Plan plan_;
  std::map<Rank, std::string> paths_;
  std::set<std::string> opened_paths_;
  std::multimap<std::string, std::shared_ptr<Capture>> by_path_;
  std::multimap<std::optional<Rank>, std::shared_ptr<Capture>> cycles_;
};

}  // namespace rankfold::timeline
