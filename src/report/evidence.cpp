#include "report/evidence.hpp"

#include <fmt/format.h>

#include <cmath>

#include "model/mode_schema.hpp"
#include "report/page_table.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// Each text is its index in "texts", and each time whole tenths of a microsecond.
std::string spans_json(const StoredResult& result) {
  constexpr int most_spans = 100'000;  // More than a merge writes.
  std::map<std::string, int64_t> indexes;
  std::vector<std::string> texts;
  const auto index_of = [&](Text text) {
    const auto [entry, is_new] = indexes.try_emplace(std::string(text.value_or("")), std::ssize(texts));
    if (is_new) texts.push_back(json_quoted(entry->first));
    return entry->second;
  };
  PageTable table({"step", "rank", "lane", "kind", "name", "start", "duration", "wait", "late_rank"});
  result.query(
      fmt::format("SELECT step, rank_id, lane, kind, name, start_us, start_us + duration_us, wait_us, "
                  "late_rank_id FROM ExcerptSpan LIMIT {}",
                  most_spans),
      [&](const SqlRow& row) {
        const auto whole = [&](int column) {
          return row.is_null(column) ? Value() : Value(row.integer(column));
        };
        const auto tenths = [&](int column) { return std::llround(10 * row.real(column)); };
        table.add({whole(0), whole(1), index_of(row.text(2)), index_of(row.text(3)), index_of(row.text(4)),
                   tenths(5), tenths(6) - tenths(5), row.is_null(7) ? Value() : Value(tenths(7)), whole(8)});
      });
  return fmt::format(R"({{"texts":[{}],"table":{}}})", join(texts, ","), table.json());
}

std::string bandwidths_json(const StoredResult& result) {
  // Sizes within 2 % are one row in each group, and one point here if they agree to two digits.
  return table_json(result, {"role", "kind", "size_bytes", "calls", "bus_gb_per_s", "algorithm_gb_per_s"},
                    "(SELECT role, kind, avg(size_bytes) AS size_bytes, sum(calls) AS calls, "
                    "avg(bus_gb_per_s) AS bus_gb_per_s, "
                    "avg(algorithm_gb_per_s) AS algorithm_gb_per_s FROM CollectiveBandwidth LEFT JOIN "
                    "(SELECT group_name, nullif(max(pg_name), '') AS role "
                    "FROM CommunicationGroupMapping GROUP BY 1) USING (group_name) WHERE size_bytes > 0 "
                    "GROUP BY 1, 2, printf('%.1e', size_bytes) "
                    "ORDER BY sum(calls * transfer_us) DESC LIMIT 500)");
}

std::string modes_json(const StoredResult& result) {
  constexpr int most_rows = 200;
  std::vector<std::string> tables;
  for (const Table* table : schema::mode_tables()) {
    if (!result.has_table(table->name)) continue;
    std::vector<std::string> columns;
    result.query(fmt::format("SELECT name FROM pragma_table_info({})", sql_literal(table->name)),
                 [&](const SqlRow& row) { columns.emplace_back(row.text(0).value_or("")); });
    result.query(fmt::format("SELECT count(*) FROM {}", table->name), [&](const SqlRow& row) {
      tables.push_back(fmt::format(R"({{"name":"{}","meaning":{},"rowCount":{},"table":)", table->name,
                                   json_quoted(table->meaning), row.integer(0)));
    });
    tables.back() += table_json(result, columns, fmt::format("{} LIMIT {}", table->name, most_rows)) + '}';
  }
  return '[' + join(tables, ",") + ']';
}

}  // namespace

std::string evidence_json(const StoredResult& result) {
  return fmt::format(
      R"({{"excerpts":{},"excerptRanks":{},"spans":{},"hotspots":{},"bandwidths":{},"modes":{}}})",
      table_json(result, {"id", "finding_id", "bottleneck_id", "step", "length_us"}, "Excerpt"),
      table_json(result, {"excerpt_id", "rank_id", "role", "shortest_us", "error_us"},
                 "(SELECT excerpt_id, rank_id, role, shortest_us, error_us FROM ExcerptRank LEFT JOIN "
                 "ClockOffset USING (rank_id))"),
      spans_json(result),
      table_json(result, {"kind", "name", "calls", "time_us", "max_us", "max_rank_id"}, "Hotspot"),
      bandwidths_json(result), modes_json(result));
}

}  // namespace rankfold
