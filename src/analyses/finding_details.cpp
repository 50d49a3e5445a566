#include "analyses/finding_details.hpp"

#include <fmt/core.h>

#include "model/mode_schema.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view operators_lead = " Slower than on the peers: ";
constexpr std::string_view frequency_lead = " The clock fell to ";

/// The temporary table `side` marks each rank of the finding, and each sound rank of the same stage.
void mark_sides(const SqlConnection& database, int64_t finding) {
  database.execute(fmt::format(R"(DELETE FROM side;
WITH own AS (SELECT rank_id FROM FindingRank WHERE finding_id = {0}),
  stage AS (SELECT CAST("index" AS INTEGER) AS rank_id, coalesce(pp_index, 0) AS number FROM ClusterStepTraceTime WHERE type = 'rank' GROUP BY 1)
INSERT INTO side SELECT rank_id, rank_id IN own FROM stage
WHERE number IN (SELECT number FROM stage WHERE rank_id IN own)
  AND (rank_id IN own OR rank_id NOT IN (SELECT rank_id FROM FindingRank JOIN Finding ON id = finding_id WHERE kind = 'slow_compute')))",
                               finding));
}

std::string operators_sentence(const SqlConnection& database, int64_t finding) {
  database.execute(fmt::format(R"(INSERT INTO FindingOperator
SELECT {}, OpType, own / 1e3, peer / 1e3, (own - peer) * calls / 1e3 / (SELECT count(DISTINCT coalesce(step, '')) FROM ClusterStepTraceTime WHERE type = 'rank')
FROM (SELECT OpType, sum(SumNs * is_own) / sum(Count * is_own) AS own, sum(SumNs * (NOT is_own)) / sum(Count * (NOT is_own)) AS peer,
    1.0 * sum(Count * is_own) / (SELECT sum(is_own) FROM side) AS calls
  FROM ComputeOpPerRankStatsByOpType CROSS JOIN side ON rank_id = Rank GROUP BY 1)
WHERE own > 1.05 * peer AND peer > 0 ORDER BY 5 DESC, 2 LIMIT 10)",
                               finding));
  std::vector<std::string> operators;
  database.query(
      fmt::format("SELECT op_type, 100 * (mean_us / peer_mean_us - 1), excess_us FROM FindingOperator WHERE "
                  "finding_id = {} LIMIT 3",
                  finding),
      [&](const SqlRow& row) {
        constexpr size_t most_name_bytes = 60;
        operators.push_back(fmt::format("{} by {:.0f} % ({} a step)",
                                        as_utf8(row.text(0).value_or("NULL").substr(0, most_name_bytes)),
                                        row.real(1), readable_time(row.real(2))));
      });
  return operators.empty() ? "" : fmt::format("{}{}.", operators_lead, join(operators, ", "));
}

std::string frequency_sentence(const SqlConnection& database) {
  std::string sentence;
  database.query(
      "SELECT min(least_mhz) FILTER (WHERE is_own), avg(least_mhz) FILTER (WHERE NOT is_own) FROM "
      "RankFrequency JOIN side USING (rank_id)",
      [&](const SqlRow& row) {
        if (row.real_or(0, unknown) < 0.97 * row.real_or(1, unknown))
          sentence = fmt::format("{}{:.0f} MHz, against the peers' {:.0f}.", frequency_lead, row.real(0),
                                 row.real(1));
      });
  return sentence;
}

}  // namespace

void detail_findings(const SqlConnection& database) {
  const bool has_operators = database.has_table(schema::compute_by_type.name);
  if (!database.has_table("Finding") || !database.has_table(schema::rank_frequency.name)) return;
  database.execute(
      "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY; BEGIN; "
      "CREATE TEMP TABLE side (rank_id INTEGER PRIMARY KEY, is_own); DROP TABLE IF EXISTS FindingOperator;" +
      create_statement(schema::finding_operator));
  std::map<int64_t, std::string> findings;
  database.query("SELECT id, evidence FROM Finding WHERE kind = 'slow_compute'", [&](const SqlRow& row) {
    const std::string_view evidence = row.text(1).value_or("");
    findings[row.integer(0)] =
        evidence.substr(0, std::min(evidence.find(operators_lead), evidence.find(frequency_lead)));
  });
  for (auto& [id, evidence] : findings) {
    mark_sides(database, id);
    if (has_operators) evidence += operators_sentence(database, id);
    evidence += frequency_sentence(database);
    database.execute(
        fmt::format("UPDATE Finding SET evidence = {} WHERE id = {}", sql_literal(evidence), id));
  }
  database.execute("COMMIT");
}

}  // namespace rankfold
