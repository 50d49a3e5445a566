#pragma once

#include "analyses/diagnosis/workload.hpp"
#include "analyses/findings/suspect.hpp"

namespace rankfold::diagnosis {

/// Holds each rank to its own other steps, cause by cause. `hidden_waits_us` is by sample, and is no pause.
std::vector<Pause> find_pauses(const Workload& workload, const std::vector<double>& hidden_waits_us);

}  // namespace rankfold::diagnosis
