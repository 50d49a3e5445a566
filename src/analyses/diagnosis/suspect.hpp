#pragma once

#include <string>

#include "analyses/diagnosis/call_scan.hpp"
#include "analyses/diagnosis/remedy.hpp"
#include "analyses/diagnosis/workload.hpp"

namespace rankfold::diagnosis {

/// Something that stands out from its peers. It becomes a finding if a replay shows that it costs time.
struct Suspect {
  std::string_view kind;
  RankSet ranks;
  std::string sign;  // A sentence's beginning: who, where, and by how much.
  Remedy remedy;
  Remedy last_resort;  // Priced if the remedy gains nothing, as moving work along a short pipeline may.
  double cost_us = 0;
};

/// One rank that stands out, with its own measure and that of its peers.
struct Outlier {
  Rank rank;
  double own;
  double usual;
  Remedy remedy;
};

/// One suspect for each outlier, or for a host on which most ranks are. `describe` ends the sign.
std::vector<Suspect> suspects_from(
    std::string_view kind, const std::vector<Outlier>& outliers, const RankSites& sites,
    FunctionRef<std::string(double own, double usual, bool is_plural)> describe);

/// "rank 5 (node0, device 5)", "ranks 8-15 (node1, devices 0-7)".
std::string ranks_with_sites(const RankSet& ranks, const RankSites& sites);

/// slow_compute, stage_imbalance and workload_imbalance.
std::vector<Suspect> find_uneven_compute(const Workload& workload, const RankSites& sites);

/// Ranks that compute far less than most of their peers, who may then all be slow.
RankSet find_quick_ranks(const Workload& workload);

/// A stall is one long gap, step after step, in which a rank computes nothing. It is a host's delay if
/// it lengthens the step, and otherwise a wait that the profiler did not record. Returns their removal.
Remedy find_stalls(const Workload& workload);
std::vector<Suspect> find_host_delays(const Workload& workload, const Remedy& stalls,
                                      const Remedy& hidden_waits, const RankSites& sites);

std::vector<Suspect> find_slow_links(std::vector<Traffic> traffic, const RankSites& sites);

}  // namespace rankfold::diagnosis
