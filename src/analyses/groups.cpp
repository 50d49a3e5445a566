#include <algorithm>
#include <set>

#include "analyses/registry.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace {

using GroupKey = std::pair<bool, OwnedText>;  // Point-to-point or not, and the name.
using Sighting = std::pair<GroupKey, Rank>;

class GroupScan final : public RankScan {
 public:
  GroupScan(const RankContext& rank, Collector<Sighting>& sightings) : rank_(rank), sightings_(sightings) {}

  void consume(std::span<const Operation> batch) override {
    std::optional<std::pair<bool, Symbol>> previous;
    for (const Operation& operation : batch) {
      const std::pair use(is_point_to_point(rank_.symbols[operation.name]), operation.group);
      if (std::exchange(previous, use) != use) seen_.insert(use);
    }
  }

  void discard(Stream /*operations*/) override { seen_.clear(); }

  void finish() override {
    for (const auto& [is_p2p, group] : seen_)
      sightings_.add({{is_p2p, owned(rank_.symbols[group])}, rank_.rank});
  }

 private:
  RankContext rank_;
  Collector<Sighting>& sightings_;
  std::set<std::pair<bool, Symbol>> seen_;
};

/// Which groups the job used, and who is in them.
class GroupMapping final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] Tables tables() const override { return {&schema::group_mapping}; }
  [[nodiscard]] StreamSet streams() const override { return {Stream::operations}; }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<GroupScan>(rank, sightings_);
  }

  void combine() override {
    std::map<GroupKey, std::vector<Rank>> seen;
    for (auto& [key, rank] : concatenate(run_.processes, sightings_.take()))
      seen[std::move(key)].push_back(rank);
    std::vector<UsedGroup>& groups = run_.facts.groups;
    for (auto& [key, ranks] : seen) {
      const Group* declared = run_.job.declared(key.second);
      const bool has_members = declared != nullptr && !declared->members.empty();
      groups.push_back(
          {key.second, key.first, has_members ? declared->members : RankSet(std::move(ranks)), declared});
    }
    // MindStudio Insight decides by the first row whether groups have roles.
    std::stable_partition(groups.begin(), groups.end(), [](const UsedGroup& group) {
      return group.declared != nullptr && !group.declared->role.empty();
    });
  }

  void finish(TableStore& tables) override {
    const auto rows = tables.open(schema::group_mapping, 0);
    const Group undeclared;
    for (const UsedGroup& group : run_.facts.groups) {
      const Group& declared = group.declared != nullptr ? *group.declared : undeclared;
      rows->add({group.is_point_to_point ? "p2p" : "collective", group.members.tuple(), group.name,
                 declared.id, declared.role});
    }
    rows->commit();
  }

 private:
  Collector<Sighting> sightings_;
};

}  // namespace

std::unique_ptr<Analysis> make_groups(const RunContext& run) { return std::make_unique<GroupMapping>(run); }

}  // namespace rankfold
