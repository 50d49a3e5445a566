#pragma once

#include <string>

#include "analyses/diagnosis/remedy.hpp"
#include "analyses/diagnosis/workload.hpp"

namespace rankfold::diagnosis {

/// Something that stands out from its peers. It becomes a finding if a replay shows that it costs time.
struct Suspect {
  std::string_view kind;
  RankSet ranks;
  std::map<std::string, double> numbers;     // Its evidence, by measure,
  std::map<std::string, std::string> names;  // and what that is about.
  Remedy remedy;
  Remedy last_resort;  // Priced if the remedy gains nothing, as moving work along a short pipeline may.
  /// It rests on the rank's own times alone, so it stands even if a replay with blind spots shows no gain.
  bool is_self_evident = false;
  double cost_us = 0;
};

/// One rank that stands out, with its own measure and that of its peers.
struct Outlier {
  Rank rank;
  double own;
  double usual;
  Remedy remedy;
  std::optional<std::pair<StepId, StepId>>
      steps;  // The first and the last, if it stands out only for a time.
};

/// One suspect for each outlier, or for a host on which most ranks are. Their means become the numbers
/// `<measure>` and `usual_<measure>`.
std::vector<Suspect> suspects_from(const std::vector<Outlier>& outliers, const RankSites& sites,
                                   const std::string& measure);

}  // namespace rankfold::diagnosis
