#pragma once

#include "analyses/diagnosis/diagnosis_tables.hpp"

namespace rankfold::diagnosis {

/// Finds the suspects, prices them, and keeps those that cost enough as findings. Collective, since the
/// replays are; everywhere but at the root the first four arguments are empty.
void find_and_price(Diagnosis& diagnosis, const Workload& workload, std::vector<Traffic> traffic,
                    const RankSites& sites, const Timelines& timelines, Communicator& processes);

}  // namespace rankfold::diagnosis
