#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/analysis.hpp"
#include "model/name_packer.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"
#include "model/spooled_rows.hpp"
#include "parallel/shuffle.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::array link_names{&Link::step, &Link::name, &Link::group, &Link::transport, &Link::operation};

/// One rank's links in one group.
struct RankLinks {
  std::string path;
  PackedNames names;
  std::vector<Link> links;

  static auto fields(auto& self) { return std::tie(self.path, self.names, self.links); }
};

class LinkScan final : public TypedScan<LinkScan> {
 public:
  LinkScan(const RankContext& rank, Shuffle& shuffle) : rank_(rank), shuffle_(shuffle) {}

  void add(std::span<const Link> batch) {
    for (const Link& link : batch) by_group_[link.group].push_back(link);
  }

  void discard(Stream /*links*/) override { by_group_.clear(); }

  void finish() override {
    NamePacker packer(rank_.symbols);
    for (auto& [group, links] : by_group_) {
      for (Link& link : links) {
        for (const auto name : link_names) packer.pack(link.*name);
      }
      const Text group_name = rank_.symbols[group];
      shuffle_.add(group_name ? "=" + std::string(*group_name) : "", rank_.rank,
                   pack(RankLinks{rank_.profile.path, packer.take(), std::move(links)}));
    }
  }

 private:
  RankContext rank_;
  Shuffle& shuffle_;
  std::map<Symbol, std::vector<Link>> by_group_;
};

/// One group's matrix, from the links of all its members. Only one step of it is in memory at a time.
class GroupMatrix {
 public:
  GroupMatrix(const Shuffle::Bucket& bucket, const RunContext& run, const Spool& spool) : run_(run) {
    for (const Shuffle::Record& record : bucket.records) {
      for (const Link& link : unpack<RankLinks>(record.bytes.read()).links) {
        if (link.source == link.destination || link.destination == Link::nowhere)
          revealed_ranks_.try_emplace(link.source, static_cast<Rank>(record.order));
      }
    }
    for (const Shuffle::Record& record : bucket.records)
      add_with_global_ranks(static_cast<Rank>(record.order), unpack<RankLinks>(record.bytes.read()), spool);
    for (auto& [step, links] : by_step_) links.close(spool);
  }

  void write(RowSink& rows, RowSink& total_rows) {
    std::vector<Symbol> steps;
    steps.reserve(by_step_.size());
    for (const auto& [step, links] : by_step_) steps.push_back(step);
    sort_items(steps, [&](Symbol a, Symbol b) { return step_precedes(symbols_[a], symbols_[b]); });
    std::vector<Link> all_totals;
    size_t summed_count = 0;
    for (const Symbol step : steps) {
      for (Link total : write_step(std::exchange(by_step_[step], {}), rows)) {
        total.step = no_symbol;
        all_totals.push_back(total);
      }
      if (all_totals.size() <= 2 * summed_count && step != steps.back()) continue;
      sum_repeats(all_totals);
      summed_count = all_totals.size();
    }
    for (const Link& total : all_totals) {
      total_rows.add({symbols_[total.group], total.source, total.destination, symbols_[total.transport],
                      total.size_mb * 1e6, total.transit_ms * 1e3});
    }
  }

 private:
  /// Returns its totals.
  std::vector<Link> write_step(const SpooledRows<Link>& spooled, RowSink& rows) {
    std::vector<Link> links;
    spooled.for_each([&](const Link& link) { links.push_back(link); });
    sum_repeats(links);
    const Symbol total_name = symbols_.intern(total_operation_name);
    std::vector<Link> totals;
    for (const Link& link : links) {
      if (!symbols_[link.name].value_or("").ends_with("-total")) continue;
      totals.push_back(link);
      totals.back().name = total_name;
      totals.back().operation = no_symbol;
    }
    sum_repeats(totals);
    append(links, totals);
    for (const Link& link : links) {
      rows.add({symbols_[link.step], symbols_[link.name], symbols_[link.group], link.source, link.destination,
                symbols_[link.transport], symbols_[link.operation].value_or(""), link.size_mb,
                link.transit_ms, quotient(link.size_mb, link.transit_ms)});
    }
    return totals;
  }

  [[nodiscard]] std::optional<Rank> global_rank(int32_t position) const {
    if (declared_ != nullptr && position < declared_->members.size()) return declared_->members.at(position);
    const auto revealed = revealed_ranks_.find(position);
    return revealed == revealed_ranks_.end() ? std::nullopt : std::optional(revealed->second);
  }

  void add_with_global_ranks(Rank rank, RankLinks member, const Spool& spool) {
    const std::vector<Symbol> interned = intern_all(member.names, symbols_);
    declared_ = run_.job.declared(symbols_[interned[member.links.front().group]]);
    uint64_t unmapped_count = 0;
    for (Link& link : member.links) {
      for (const auto name : link_names) link.*name = interned[link.*name];
      if (link.destination == Link::nowhere) continue;
      const auto source = global_rank(link.source);
      const auto destination = global_rank(link.destination);
      if (!source || !destination) {
        ++unmapped_count;
        continue;
      }
      link.source = *source;
      link.destination = *destination;
      by_step_[link.step].add(link, spool);
    }
    if (unmapped_count == 0) return;
    run_.issues.add(
        {IssueCode::unmapped_link, "links", member.path,
         fmt::format("{} of group {} left out: its members are not declared, and the peer has no profile",
                     counted(unmapped_count, "row"), symbols_[member.links.front().group].value_or("NULL")),
         run_.job.is_sample ? Severity::notice : Severity::warning, rank});
  }

  /// Leaves one link for each step, name and pair of ranks, with the first's transport and operation.
  static void sum_repeats(std::vector<Link>& links) {
    const auto key = [](const Link& link) {
      return std::tie(link.step, link.name, link.source, link.destination);
    };
    sort_items(links, [&](const Link& a, const Link& b) { return key(a) < key(b); });
    size_t kept = 0;
    for (const Link& link : links) {
      if (kept == 0 || key(links[kept - 1]) != key(link)) {
        links[kept++] = link;
      } else {
        accumulate(links[kept - 1].size_mb, link.size_mb);
        accumulate(links[kept - 1].transit_ms, link.transit_ms);
      }
    }
    links.resize(kept);
  }

  const RunContext& run_;
  Symbols symbols_;
  const Group* declared_ = nullptr;
  std::map<int32_t, Rank> revealed_ranks_;  // A rank's link to itself gives away its position.
  std::map<Symbol, SpooledRows<Link>> by_step_;
};

class CommunicationMatrix final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<LinkScan>(rank, shuffle_);
  }

  void combine() override { groups_ = shuffle_.shuffle_by_key(run_.processes); }

  void finish(TableStore& tables) override {
    run_.workers.for_each(groups_.size(), [&](size_t index) {
      const Shuffle::Bucket group = std::move(groups_[index]);
      const auto rows = tables.open(schema::communication_matrix, group.position);
      const auto total_rows = tables.open(schema::link_total, group.position);
      GroupMatrix(group, run_, spool_).write(*rows, *total_rows);
      total_rows->commit();
      rows->commit();
    });
  }

 private:
  Shuffle shuffle_;
  Spool spool_{size_t{32} << 20};
  std::vector<Shuffle::Bucket> groups_;
};

}  // namespace

extern const AnalysisKind communication_matrix_analysis{
    .modes = {"all", "communication_matrix", "communication_matrix_sum"},
    .tables = {&schema::communication_matrix, &schema::link_total},
    .streams = {Stream::links},
    .make = make_analysis<CommunicationMatrix>};

}  // namespace rankfold
