#include "study/hang_summary.hpp"

#include <fmt/format.h>

#include <map>

#include "model/names.hpp"
#include "support/collector.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

RankSet ranks_listed_in(const SqlRow& row, int column) {
  return row.is_null(column) ? RankSet() : RankSet::parse(row.text(column).value_or(""));
}

std::vector<HangSummary::State> states_in(const StoredResult& result) {
  std::vector<HangSummary::State> states;
  result.query(
      "SELECT role = 'culprit', group_concat(rank_id), group_concat(DISTINCT waits_for), r.location, cause, "
      "r.operation, "
      "group_role, min(r.group_name), iif(min(r.sequence) = max(r.sequence) AND r.operation NOT IN ('send', "
      "'receive'), "
      "' ' || r.sequence, ''), count(DISTINCT r.group_name) FROM HangRank r JOIN Hang ON id = hang_id GROUP "
      "BY "
      "iif(role = 'culprit', id, printf('%d %s %s %s', id, group_role, r.operation, r.location)) "
      "ORDER BY 1 DESC, count(*) DESC, min(rank_id)",
      [&](const SqlRow& row) {
        const auto text = [&](int column) { return row.text(column).value_or(""); };
        const bool is_culprit = row.integer(0) != 0;
        std::string group = group_words(text(6), text(7));
        if (row.integer(9) > 1)
          group = fmt::format("{} {}s", row.integer(9), between(group, "the ", "").value_or("group"));
        states.push_back({is_culprit, ranks_listed_in(row, 1),
                          is_culprit ? as_words(text(4)) : fmt::format("{}{} of {}", text(5), text(8), group),
                          owned(row.text(3)), ranks_listed_in(row, 2)});
      });
  return states;
}

/// So far, each state has only the next ranks on the way to a culprit.
void add_all_waits(std::vector<HangSummary::State>& states, const StoredResult& result) {
  std::map<Rank, size_t> state_of;
  std::vector<std::vector<Rank>> awaited;
  for (const HangSummary::State& state : states) {
    for (const Rank rank : state.ranks.to_vector()) state_of[rank] = awaited.size();
    awaited.push_back(state.awaited.to_vector());
  }
  const auto states_of = [&](const RankSet& ranks) {
    std::set<size_t> indexes;
    for (const Rank rank : ranks.to_vector()) {
      if (state_of.contains(rank)) indexes.insert(state_of[rank]);
    }
    return indexes;
  };
  result.query("SELECT rank_set, awaited_rank_set FROM HangWait", [&](const SqlRow& row) {
    for (const size_t index : states_of(ranks_listed_in(row, 0))) {
      if (!states[index].is_culprit) append(awaited[index], ranks_listed_in(row, 1).to_vector());
    }
  });
  for (size_t index = 0; index < states.size(); ++index) {
    states[index].awaited = RankSet(std::move(awaited[index]));
    states[index].awaited_states = states_of(states[index].awaited);
  }
}

}  // namespace

HangSummary summarise_hangs(const StoredResult& result) {
  HangSummary summary{.states = states_in(result), .no_hang = result.info("no_hang")};
  add_all_waits(summary.states, result);
  result.query(
      "SELECT id, cause, (SELECT group_concat(rank_id) FROM HangRank WHERE hang_id = id AND role = "
      "'culprit'), group_name, "
      "sequence, operation, location, evidence, advice, doubt FROM Hang ORDER BY id",
      [&](const SqlRow& row) {
        const auto text = [&](int column) { return std::string(row.text(column).value_or("")); };
        summary.hangs.push_back({row.integer(0),
                                 text(1),
                                 ranks_listed_in(row, 2),
                                 {},
                                 owned(row.text(3)),
                                 integer_in(row, 4),
                                 owned(row.text(5)),
                                 owned(row.text(6)),
                                 text(7),
                                 text(8),
                                 owned(row.text(9))});
      });
  for (HangSummary::Hang& hang : summary.hangs) {
    result.query(fmt::format("SELECT DISTINCT host FROM ({}) WHERE host NOT NULL AND rank_id IN (SELECT "
                             "rank_id FROM HangRank WHERE hang_id = {} AND role = 'culprit') ORDER BY 1",
                             result.query_of(views::rank), hang.id),
                 [&](const SqlRow& row) { hang.hosts.emplace_back(row.text(0).value_or("")); });
  }
  result.query(
      "SELECT rank_id, calls, late_calls, late_us FROM LateEnqueue ORDER BY late_calls * late_us DESC, 1",
      [&](const SqlRow& row) {
        summary.late_ranks.push_back(
            {static_cast<Rank>(row.integer(0)), row.integer(1), row.integer(2), row.real(3)});
      });
  return summary;
}

}  // namespace rankfold
