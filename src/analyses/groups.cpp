#include <algorithm>

#include "analyses/registry.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"
#include "support/cached_map.hpp"

namespace rankfold {
namespace {

using GroupKey = std::pair<bool, OwnedText>;  // Point-to-point or not, and the name.

struct Sums {
  int64_t calls = 0;
  double elapsed_ms = unknown;
  double transit_ms = unknown;

  void add(const Sums& other) {
    calls += other.calls;
    accumulate(elapsed_ms, other.elapsed_ms);
    accumulate(transit_ms, other.transit_ms);
  }
};

/// One rank's operations of one kind in one group.
struct Sighting {
  OwnedText group;
  OwnedText kind;
  Rank rank = 0;
  Sums sums;

  static auto fields(auto& self) { return std::tie(self.group, self.kind, self.rank, self.sums); }
};

class GroupScan final : public RankScan {
 public:
  GroupScan(const RankContext& rank, Collector<Sighting>& sightings) : rank_(rank), sightings_(sightings) {}

  void consume(std::span<const Operation> batch) override {
    Symbols& symbols = rank_.symbols;
    Symbol kind = no_symbol;
    for (const Operation& operation : batch) {
      const Text name = symbols[operation.name];
      kind = name ? kinds_.intern_after(kind, kind_of(*name)) : no_symbol;
      sums_.at({operation.group, kind}, operation.group * 8 + kind)
          .add({1, operation.elapsed_ms, operation.transit_ms});
    }
  }

  void discard(Stream /*operations*/) override { sums_.clear(); }

  void finish() override {
    for (const auto& [key, sums] : sums_.entries())
      sightings_.add({owned(rank_.symbols[key.first]), owned(kinds_[key.second]), rank_.rank, sums});
  }

 private:
  RankContext rank_;
  Collector<Sighting>& sightings_;
  Symbols kinds_;
  CachedMap<std::pair<Symbol, Symbol>, Sums> sums_;  // By group and kind.
};

/// Which groups the job used, who is in them, and what for.
class GroupMapping final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] Tables tables() const override { return {&schema::group_mapping, &schema::operation_total}; }
  [[nodiscard]] StreamSet streams() const override { return {Stream::operations}; }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<GroupScan>(rank, sightings_);
  }

  void combine() override {
    std::map<GroupKey, std::vector<Rank>> seen;
    const std::vector<Sighting> sightings =
        gather_sorted(run_, sightings_, [](const Sighting& a, const Sighting& b) { return a.rank < b.rank; });
    for (const Sighting& sighting : sightings) {
      seen[{is_point_to_point(sighting.kind), sighting.group}].push_back(sighting.rank);
      auto& [rank_count, sums] = totals_[{sighting.group, sighting.kind}];
      ++rank_count;
      sums.add(sighting.sums);
    }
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

    write_rows(tables, schema::operation_total, 0, [&](RowSink& total_rows) {
      for (const auto& [key, total] : totals_) {
        const Group* declared = run_.job.declared(key.first);
        const auto& [rank_count, sums] = total;
        total_rows.add({key.first, declared != nullptr ? Value(declared->role) : Value(), key.second,
                        rank_count, sums.calls, sums.elapsed_ms * 1e3, sums.transit_ms * 1e3});
      }
    });
  }

 private:
  Collector<Sighting> sightings_;
  std::map<std::pair<OwnedText, OwnedText>, std::pair<int32_t, Sums>> totals_;  // By group and kind.
};

}  // namespace

std::unique_ptr<Analysis> make_groups(const RunContext& run) { return std::make_unique<GroupMapping>(run); }

}  // namespace rankfold
