#include "analyses/registry.hpp"

#include <algorithm>

namespace rankfold {
namespace {

struct Registration {
  MakeAnalysis make;
  std::vector<std::string> modes;  // None: part of every run.
};

const std::vector<Registration> registrations{
    {make_groups, {}},
    {make_step_times, {}},
    {make_hosts, {}},
    {make_totals, {}},
    {make_communication_time, {"all", "communication_time"}},
    {make_communication_bandwidth, {"all", "communication_time"}},
    {make_communication_matrix, {"all", "communication_matrix"}},
    {make_diagnosis, {"diagnose"}},
};

}  // namespace

std::vector<std::string> mode_names() {
  std::vector<std::string> names;
  for (const Registration& entry : registrations) append(names, entry.modes);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string> default_modes() { return {"all", "diagnose"}; }

bool only_adds(const std::vector<std::string>& modes) {
  return std::none_of(modes.begin(), modes.end(), [](const std::string& mode) {
    return mode == "all" || mode == "communication_time" || mode == "communication_matrix";
  });
}

std::vector<std::unique_ptr<Analysis>> make_analyses(const std::vector<std::string>& modes,
                                                     const RunContext& run) {
  std::vector<std::unique_ptr<Analysis>> analyses;
  for (const auto& [make, wanted_by] : registrations) {
    if (wanted_by.empty() ||
        std::find_first_of(modes.begin(), modes.end(), wanted_by.begin(), wanted_by.end()) != modes.end()) {
      analyses.push_back(make(run));
    }
  }
  return analyses;
}

}  // namespace rankfold
