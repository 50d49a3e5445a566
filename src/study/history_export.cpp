#include <fmt/core.h>

#include "output/inserter.hpp"
#include "study/exports.hpp"
#include "study/history.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr int64_t history_application_id = 0x726b6668;  // "rkfh"
constexpr int64_t history_version = 1;

int64_t number_from(const SqlConnection& database, const std::string& sql) {
  int64_t number = 0;
  database.query(sql, [&](const SqlRow& row) { number = row.integer(0); });
  return number;
}

void create_history(const SqlConnection& history) {
  history.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};"
                  "CREATE TABLE run (run_id TEXT PRIMARY KEY, name TEXT, created TEXT, expected_ranks "
                  "INTEGER, found_ranks INTEGER, "
                  "complete INTEGER, steps INTEGER, step_us REAL, slowdown REAL, parallel_efficiency REAL);"
                  "CREATE TABLE label (run_id TEXT, key TEXT, value TEXT, PRIMARY KEY (run_id, key))",
                  history_application_id, history_version));
  for (const views::View* view : views::all_views()) {
    Table table = view->table;
    table.columns.insert(table.columns.begin(), {"run_id", ColumnType::text});
    history.execute(fmt::format("{0}; CREATE INDEX {1}_by_run ON {1} (run_id, {2})", create_statement(table),
                                table.name, table.columns[1].name));
  }
}

}  // namespace

History::History(const std::string& path) : database_(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) {
  database_.execute("PRAGMA busy_timeout = 60000; PRAGMA cache_size = -65536; BEGIN IMMEDIATE");
  if (number_from(database_, "SELECT count(*) FROM sqlite_master") == 0) create_history(database_);
  if (number_from(database_, "PRAGMA application_id") != history_application_id)
    throw SqliteError(SQLITE_ERROR, "it is not a rankfold history");
  if (number_from(database_, "PRAGMA user_version") > history_version)
    throw SqliteError(SQLITE_ERROR, "a newer rankfold made it");
}

void History::add(const StoredResult& result, const Summary& summary) {
  if (number_from(database_, "SELECT count(*) FROM run WHERE run_id = " + sql_literal(result.run_id())) > 0)
    return;
  const std::string run_id = result.run_id();
  std::vector<std::string> words{result.info("provenance.created").value_or(run_id)};
  Inserter labels(database_, "label");
  for (const auto& [key, value] : result.labels()) {
    labels.add({run_id, key, value});
    words.push_back(fmt::format("{}={}", key, value));
  }
  Inserter(database_, "run")
      .add({run_id, join(words, " "), result.info("provenance.created"), summary.expected_ranks,
            summary.found_ranks, summary.is_complete, summary.steps_us.size(),
            summary.steps_us.empty() ? unknown : mean(summary.steps_us), summary.slowdown,
            summary.parallel_efficiency});
  for (const views::View* view : views::all_views()) {
    Inserter rows(database_, view->table.name);
    std::vector<Value> cells;
    result.query(result.query_of(*view), [&](const SqlRow& row) {
      cells = {run_id};
      for (int column = 0; column < static_cast<int>(view->table.columns.size()); ++column) {
        cells.push_back(view->table.columns[column].type == ColumnType::text ? Value(row.text(column))
                                                                             : row.real_or(column, unknown));
      }
      rows.add_row(cells);
    });
  }
}

void export_history(const StoredResult& result, const std::string& path) {
  const Summary summary = summarise_times(result);
  try {
    History history(path);
    history.add(result, summary);
    history.commit();
  } catch (const SqliteError& error) {
    throw std::runtime_error(fmt::format("cannot add to {}: {}", printable(path), error.what()));
  }
}

}  // namespace rankfold
