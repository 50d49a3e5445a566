#pragma once

#include <string>
#include <vector>

#include "analyses/analysis.hpp"

namespace rankfold {

std::vector<std::string> mode_names();
std::vector<std::string> default_modes();
/// Whether these modes add to an earlier result of the same input, where the merging modes start afresh.
bool only_adds(const std::vector<std::string>& modes);

/// Every analysis that one of `modes` needs, once, in the order that they must combine.
std::vector<std::unique_ptr<Analysis>> make_analyses(const std::vector<std::string>& modes,
                                                     const RunContext& run);

std::unique_ptr<Analysis> make_groups(const RunContext& run);
std::unique_ptr<Analysis> make_step_times(const RunContext& run);
std::unique_ptr<Analysis> make_hosts(const RunContext& run);
std::unique_ptr<Analysis> make_totals(const RunContext& run);
std::unique_ptr<Analysis> make_diagnosis(const RunContext& run);
std::unique_ptr<Analysis> make_communication_time(const RunContext& run);
std::unique_ptr<Analysis> make_communication_bandwidth(const RunContext& run);
std::unique_ptr<Analysis> make_communication_matrix(const RunContext& run);

}  // namespace rankfold
