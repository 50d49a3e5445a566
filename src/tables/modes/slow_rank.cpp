#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "tables/modes/message_shards.hpp"

namespace rankfold::modes {
namespace {

/// Critical values of Dixon's test at 99.5 %, in thousandths, for 3 to 100 samples.
constexpr std::array<int16_t, 98> dixon_limits{
    994, 920, 823, 744, 680, 723, 676, 638, 707, 675, 649, 672, 649, 629, 611, 595, 580, 568, 556, 545,
    536, 526, 519, 510, 503, 496, 489, 484, 478, 473, 468, 463, 458, 454, 450, 446, 442, 439, 435, 432,
    429, 425, 423, 420, 417, 414, 412, 409, 407, 405, 402, 400, 398, 396, 394, 392, 391, 388, 387, 385,
    383, 382, 380, 379, 377, 376, 374, 372, 371, 370, 368, 368, 366, 365, 364, 363, 361, 360, 359, 358,
    356, 356, 355, 353, 352, 352, 351, 350, 349, 348, 347, 346, 345, 344, 344, 343, 341, 341};

bool is_least_an_outlier(Durations sorted) {
  sort_items(sorted);
  const size_t count = sorted.size();
  if (std::set(sorted.begin(), sorted.end()).size() <= 3) return false;
  const int64_t gap = sorted[count <= 10 ? 1 : 2] - sorted.front();
  const int64_t range = sorted[count - (count <= 7 ? 1 : count <= 13 ? 2 : 3)] - sorted.front();
  return quotient(static_cast<double>(gap), static_cast<double>(range)) > dixon_limits.at(count - 3) / 1e3;
}

/// The members whose time is unusually short, since the others waited for them.
std::vector<const MessageShards::Side*> latecomers(MessageShards::Sides sides) {
  std::vector<const MessageShards::Side*> late;
  if (sides.size() < dixon_limits.size() + 3) {
    if (is_least_an_outlier(durations_of(sides))) late.push_back(&quickest_of(sides));
    return late;
  }
  const Statistics statistics = describe(durations_of(sides));
  const double margin_ns = 3 * statistics.population_deviation_ns();
  for (const MessageShards::Side& side : sides) {
    if (static_cast<double>(side.duration_ns()) < statistics.mean_ns - margin_ns) late.push_back(&side);
  }
  if (late.empty() && statistics.greatest_ns > statistics.mean_ns + margin_ns)
    late.push_back(&quickest_of(sides));
  return late;
}

struct Vote {
  int64_t start_ns = INT64_MAX;
  OwnedText group;
  OwnedText name;
  std::vector<Rank> ranks;
  Statistics statistics;

  static auto fields(auto& self) {
    return std::tie(self.start_ns, self.group, self.name, self.ranks, self.statistics);
  }
  bool operator<(const Vote& other) const {
    return std::tie(start_ns, group, name) < std::tie(other.start_ns, other.group, other.name);
  }
};

std::optional<Vote> vote_on(MessageShards::Sides sides, const Symbols& symbols) {
  const std::vector<const MessageShards::Side*> late = latecomers(sides);
  if (late.empty()) return std::nullopt;
  Vote vote{.group = owned(symbols[sides.front().group]),
            .name = owned(symbols[sides.front().name]),
            .statistics = describe(durations_of(sides))};
  for (const MessageShards::Side* side : late) {
    vote.ranks.push_back(side->rank);
    vote.start_ns = std::min(vote.start_ns, side->start_ns);
  }
  return vote;
}

class SlowRank final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Message>>([this, rank](std::vector<Message>& rows) {
      std::erase_if(rows, [&](const Message& row) { return is_point_to_point(row.kind); });
      meetings_.add(rank, rows);
    });
  }

  void combine() override {
    Collector<Vote> votes;
    meetings_.exchange(run_.processes);
    meetings_.for_each_shard(run_.workers, [&](const MessageShards::Shard& shard) {
      size_t member_count = 0;
      for (const MessageShards::Sides sides : shard.sets) member_count = std::max(member_count, sides.size());
      for (const MessageShards::Sides sides : shard.sets) {
        if (sides.size() < member_count) continue;  // The absent member may be the late one.
        if (auto vote = vote_on(sides, shard.symbols)) votes.add(std::move(*vote));
      }
    });
    votes_ = gather_sorted(run_, votes);
  }

  void finish(TableStore& tables) override {
    std::map<Rank, int64_t> counts;
    write_rows(tables, schema::slow_operations, 0, [&](RowSink& rows) {
      for (const Vote& vote : votes_) {
        std::vector<std::string> ranks;
        for (const Rank rank : vote.ranks) {
          ranks.push_back(std::to_string(rank));
          ++counts[rank];
        }
        add_statistics(rows, {join(ranks, ","), vote.name, vote.group, vote.start_ns}, vote.statistics);
      }
    });
    write_rows(tables, schema::slow_rank, 0, [&](RowSink& rows) {
      for (const auto& [rank, count] : counts) rows.add({rank, count});
    });
  }

 private:
  MessageShards meetings_{MessageShards::Sets::meetings};
  std::vector<Vote> votes_;
};

}  // namespace

}  // namespace rankfold::modes

namespace rankfold {

extern const AnalysisKind slow_rank_mode{.modes = {"slow_rank"},
                                         .tables = {&schema::slow_rank, &schema::slow_operations},
                                         .streams = {Stream::timeline_messages},
                                         .required_streams = {Stream::timeline_messages},
                                         .make = make_analysis<modes::SlowRank>};

}  // namespace rankfold
