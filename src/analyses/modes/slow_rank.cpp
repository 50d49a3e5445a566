#include "analyses/modes/meetings.hpp"
#include "analyses/modes/mode.hpp"
#include "analyses/registry.hpp"
#include "support/text.hpp"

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
  std::sort(sorted.begin(), sorted.end());
  const size_t count = sorted.size();
  if (std::set(sorted.begin(), sorted.end()).size() <= 3) return false;
  const int64_t gap = sorted[count <= 10 ? 1 : 2] - sorted.front();
  const int64_t range = sorted[count - (count <= 7 ? 1 : count <= 13 ? 2 : 3)] - sorted.front();
  return quotient(static_cast<double>(gap), static_cast<double>(range)) > dixon_limits.at(count - 3) / 1e3;
}

/// The members whose time is unusually short, since the others waited for them.
std::vector<const Meetings::Side*> latecomers(Meetings::Sides sides) {
  std::vector<const Meetings::Side*> late;
  if (sides.size() < dixon_limits.size() + 3) {
    if (is_least_an_outlier(durations_of(sides))) late.push_back(&quickest_of(sides));
    return late;
  }
  const Statistics statistics = describe(durations_of(sides));
  const double margin_ns = 3 * statistics.population_deviation_ns();
  for (const Meetings::Side& side : sides) {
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

std::optional<Vote> vote_on(Meetings::Sides sides, const Symbols& symbols) {
  const std::vector<const Meetings::Side*> late = latecomers(sides);
  if (late.empty()) return std::nullopt;
  Vote vote{.group = owned(symbols[sides.front().group_id]),
            .name = owned(symbols[sides.front().name]),
            .statistics = describe(durations_of(sides))};
  for (const Meetings::Side* side : late) {
    vote.ranks.push_back(side->rank);
    vote.start_ns = std::min(vote.start_ns, side->start_ns);
  }
  return vote;
}

size_t rank_count_of(Meetings::Sides sides) {
  size_t count = 1;
  for (size_t index = 1; index < sides.size(); ++index)
    count += sides[index].rank != sides[index - 1].rank ? 1 : 0;
  return count;
}

/// A name that all members repeat equally often, as a replayed graph does, is that many operations. Any other
/// lacks a member, which may be the late one.
void for_each_whole_operation(Meetings::Sides sides, size_t member_count,
                              FunctionRef<void(Meetings::Sides)> visit) {
  if (rank_count_of(sides) < member_count || sides.size() % member_count != 0) return;
  const size_t repeats = sides.size() / member_count;
  for (size_t first = 0; first < sides.size(); first += repeats) {
    if (sides[first].rank != sides[first + repeats - 1].rank) return;
  }
  std::vector<Meetings::Side> operation(member_count);
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    for (size_t member = 0; member < member_count; ++member)
      operation[member] = sides[member * repeats + repeat];
    visit(operation);
  }
}

class SlowRank final : public Mode {
 public:
  explicit SlowRank(const RunContext& run)
      : Mode(run, {&schema::slow_rank, &schema::slow_operations}, Stream::collectives) {}

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Collective>>([this, rank](std::vector<Collective>& rows) {
      std::erase_if(rows, [&](const Collective& row) { return is_point_to_point(rank.symbols[row.name]); });
      std::stable_sort(rows.begin(), rows.end(),
                       [](const Span& a, const Span& b) { return a.start_ns < b.start_ns; });
      meetings_.add(rank, rows);
    });
  }

  void combine() override {
    Collector<Vote> votes;
    meetings_.exchange(run_.processes);
    meetings_.for_each_shard(run_.workers, [&](const Meetings::Shard& shard) {
      size_t member_count = 0;
      for (const Meetings::Sides sides : shard.meetings)
        member_count = std::max(member_count, rank_count_of(sides));
      for (const Meetings::Sides sides : shard.meetings) {
        for_each_whole_operation(sides, member_count, [&](Meetings::Sides operation) {
          if (auto vote = vote_on(operation, shard.symbols)) votes.add(std::move(*vote));
        });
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
  Meetings meetings_{Meetings::Identity::group_and_name};
  std::vector<Vote> votes_;
};

}  // namespace

std::unique_ptr<Analysis> make_slow_rank(const RunContext& run) { return std::make_unique<SlowRank>(run); }

}  // namespace rankfold::modes
