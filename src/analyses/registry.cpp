#include "analyses/registry.hpp"

#include <algorithm>

namespace rankfold {
namespace {

struct Registration {
  MakeAnalysis make;
  std::vector<std::string> modes;  // None: part of every run.
  bool reads_timelines = false;
};

const std::vector<Registration> registrations{
    {make_groups, {}},
    {make_step_times, {}},
    {make_hosts, {}},
    {make_totals, {}},
    {make_probes, {}},
    {make_communication_time, {"all", "communication_time", "communication_time_sum"}},
    {make_communication_bandwidth, {"all", "communication_time", "communication_time_sum"}},
    {make_communication_matrix, {"all", "communication_matrix", "communication_matrix_sum"}},
    {make_diagnosis, {"diagnose"}},
    {modes::make_hccl_sum, {"hccl_sum"}, true},
    {modes::make_compute_op_sum, {"compute_op_sum"}, true},
    {modes::make_cann_api_sum, {"cann_api_sum"}, true},
    {modes::make_mstx_sum, {"mstx_sum"}, true},
    {modes::make_cluster_time_summary, {"cluster_time_summary", "cluster_time_compare_summary"}, true},
    {modes::make_slow_rank, {"slow_rank"}, true},
    {modes::make_slow_link, {"slow_link"}, true},
    {modes::make_freq_analysis, {"freq_analysis"}, true},
    {modes::make_working_frequency, {"freq_analysis", "compute_op_sum"}, true},
    {modes::make_ep_load_balance, {"ep_load_balance"}, true},
    {modes::make_free_analysis, {"free_analysis"}, true},
};

bool has_any(const std::vector<std::string>& modes, const std::vector<std::string>& wanted) {
  return std::find_first_of(modes.begin(), modes.end(), wanted.begin(), wanted.end()) != modes.end();
}

}  // namespace

std::vector<std::string> mode_names() {
  std::vector<std::string> names{"communication_group_map"};  // Its table is part of every run.
  for (const Registration& entry : registrations) append(names, entry.modes);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

bool is_lacking_mode(const std::string& mode) {
  return has_any(
      {mode}, {"calibrate_npu_gpu", "communication_bottleneck", "computational_op_masking", "export_summary",
               "module_statistic", "mstx2commop", "operator_mfu", "p2p_pairing", "pp_chart"});
}

std::vector<std::string> default_modes() { return {"all", "diagnose"}; }

bool only_adds(const std::vector<std::string>& modes) {
  return !has_any(modes, {"all", "communication_time", "communication_matrix"});
}

bool reads_timelines(const std::vector<std::string>& modes) {
  return std::any_of(registrations.begin(), registrations.end(), [&](const Registration& entry) {
    return entry.reads_timelines && has_any(modes, entry.modes);
  });
}

bool only_summarises(const std::vector<std::string>& modes) {
  return std::none_of(registrations.begin(), registrations.end(), [&](const Registration& entry) {
    return !entry.reads_timelines && has_any(modes, entry.modes);
  });
}

std::vector<std::unique_ptr<Analysis>> make_analyses(const std::vector<std::string>& modes,
                                                     const RunContext& run) {
  std::vector<std::unique_ptr<Analysis>> analyses;
  for (const Registration& entry : registrations) {
    if (entry.modes.empty() || has_any(modes, entry.modes)) analyses.push_back(entry.make(run));
  }
  return analyses;
}

}  // namespace rankfold
