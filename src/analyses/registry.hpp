#pragma once

#include <string>
#include <vector>

#include "analyses/analysis.hpp"

namespace rankfold {

std::vector<std::string> mode_names();
/// One of msprof-analyze's that rankfold does not have.
bool is_lacking_mode(const std::string& mode);
std::vector<std::string> default_modes();
/// Whether these modes add to an earlier result of the same input, where the merging modes start afresh.
bool only_adds(const std::vector<std::string>& modes);

bool reads_timelines(const std::vector<std::string>& modes);
/// Whether these modes add nothing but summaries, which may then cover other ranks and steps than the result
/// does.
bool only_summarises(const std::vector<std::string>& modes);

/// Every analysis that one of `modes` needs, once, in the order that they must combine.
std::vector<std::unique_ptr<Analysis>> make_analyses(const std::vector<std::string>& modes,
                                                     const RunContext& run);

std::unique_ptr<Analysis> make_groups(const RunContext& run);
std::unique_ptr<Analysis> make_step_times(const RunContext& run);
std::unique_ptr<Analysis> make_hosts(const RunContext& run);
std::unique_ptr<Analysis> make_totals(const RunContext& run);
std::unique_ptr<Analysis> make_probes(const RunContext& run);
std::unique_ptr<Analysis> make_diagnosis(const RunContext& run);
std::unique_ptr<Analysis> make_communication_time(const RunContext& run);
std::unique_ptr<Analysis> make_communication_bandwidth(const RunContext& run);
std::unique_ptr<Analysis> make_communication_matrix(const RunContext& run);

namespace modes {
std::unique_ptr<Analysis> make_hccl_sum(const RunContext& run);
std::unique_ptr<Analysis> make_compute_op_sum(const RunContext& run);
std::unique_ptr<Analysis> make_cann_api_sum(const RunContext& run);
std::unique_ptr<Analysis> make_mstx_sum(const RunContext& run);
std::unique_ptr<Analysis> make_cluster_time_summary(const RunContext& run);
std::unique_ptr<Analysis> make_slow_rank(const RunContext& run);
std::unique_ptr<Analysis> make_slow_link(const RunContext& run);
std::unique_ptr<Analysis> make_freq_analysis(const RunContext& run);
std::unique_ptr<Analysis> make_working_frequency(const RunContext& run);
std::unique_ptr<Analysis> make_ep_load_balance(const RunContext& run);
std::unique_ptr<Analysis> make_free_analysis(const RunContext& run);
}  // namespace modes

}  // namespace rankfold
