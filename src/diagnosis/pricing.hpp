#pragma once

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/findings/slow_traffic.hpp"
#include "diagnosis/workload.hpp"

namespace rankfold::diagnosis {

// Both are collective, since the replays are. Only the root has a diagnosis, a workload and edits.

/// Replays the job as it was, and makes each suspect a finding without a price.
void find_suspects(Diagnosis& diagnosis, const Workload& workload, SiftedTraffic traffic,
                   graph::JobGraph& graph, const RunContext& run);

/// Keeps the findings that cost enough. A pass costs the same with one edit as with several, so it takes
/// `others` along, and returns their results.
std::vector<graph::StepEnds> price_findings(Diagnosis& diagnosis, const Workload& workload,
                                            const graph::JobGraph& graph, std::vector<graph::Edit> others,
                                            const RunContext& run);

}  // namespace rankfold::diagnosis
