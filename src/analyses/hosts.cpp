#include <algorithm>

#include "analyses/registry.hpp"
#include "model/schema.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// Where the job ran, and how it was laid out.
class Hosts final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] Tables tables() const override {
    Tables tables{&schema::host_info, &schema::rank_device_map};
    // MindStudio Insight takes an empty one for a layout.
    if (run_.job.launch_arguments_json) tables.push_back(&schema::cluster_base_info);
    return tables;
  }

  /// A profile that does not state its devices may still name them in its step rows.
  void combine() override {
    std::map<Rank, std::vector<int32_t>> in_steps;
    for (const RankStep& step : run_.facts.steps) {
      if (step.device) in_steps[step.rank].push_back(*step.device);
    }
    for (auto& [rank, devices] : in_steps) {
      std::sort(devices.begin(), devices.end());
      devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
      std::vector<int32_t>& stated = run_.facts.sites.at(rank).devices;
      if (stated.size() < devices.size()) stated = devices;
    }
  }

  void finish(TableStore& tables) override {
    if (!run_.processes.is_root()) return;
    const auto hosts = tables.open(schema::host_info, 0);
    const auto devices = tables.open(schema::rank_device_map, 0);
    std::map<std::string_view, bool> is_listed;
    for (const auto& [rank, site] : run_.facts.sites) {
      if (site.host && !std::exchange(is_listed[site.host->uid], true))
        hosts->add({site.host->uid, site.host->name});
      const Value host_uid = site.host ? Value(site.host->uid) : Value();
      const std::string path = as_utf8(site.path);
      if (site.devices.empty()) devices->add({rank, std::nullopt, host_uid, path});
      for (const int32_t device : site.devices) devices->add({rank, device, host_uid, path});
    }
    hosts->commit();
    devices->commit();
    if (!run_.job.launch_arguments_json) return;
    const auto base = tables.open(schema::cluster_base_info, 0);
    base->add({"distributed_args", run_.job.launch_arguments_json});
    base->commit();
  }
};

}  // namespace

std::unique_ptr<Analysis> make_hosts(const RunContext& run) { return std::make_unique<Hosts>(run); }

}  // namespace rankfold
