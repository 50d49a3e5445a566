#include "analyses/stages.hpp"

#include <algorithm>

#include "support/disjoint_sets.hpp"
#include "support/text.hpp"

namespace rankfold {

std::vector<RankSet> find_stages(const std::vector<UsedGroup>& groups, PipelineGroups trusted) {
  size_t rank_count = 0;
  for (const UsedGroup& group : groups) rank_count = std::max<size_t>(rank_count, group.members.back() + 1);

  DisjointSets pipelines(rank_count);
  bool has_pipelines = false;
  for (const UsedGroup& group : groups) {
    const bool is_declared = group.declared != nullptr && lower_case(group.declared->role).starts_with("pp");
    if (!group.is_point_to_point || (!is_declared && trusted == PipelineGroups::declared_as_such)) continue;
    has_pipelines = true;
    for (const Rank rank : group.members.to_vector()) pipelines.join(rank, group.members.at(0));
  }
  if (!has_pipelines) return {};

  DisjointSets stages(rank_count);
  std::vector<bool> has_stage(rank_count);
  for (const UsedGroup& group : groups) {
    if (group.is_point_to_point) continue;
    std::vector<Rank> crossed = group.members.to_vector();
    for (Rank& rank : crossed) rank = pipelines.find(rank);
    if (RankSet(std::move(crossed)).size() < group.members.size()) continue;
    for (const Rank rank : group.members.to_vector()) {
      stages.join(rank, group.members.at(0));
      has_stage[rank] = true;
    }
  }

  std::map<Rank, std::vector<Rank>> members;
  for (Rank rank = 0; rank < static_cast<Rank>(rank_count); ++rank) {
    if (has_stage[rank]) members[stages.find(rank)].push_back(rank);
  }
  std::vector<RankSet> found;
  found.reserve(members.size());
  for (auto& [lowest, ranks] : members) found.emplace_back(std::move(ranks));
  return found;
}

}  // namespace rankfold
