#include "study/history.hpp"

#include <fmt/format.h>

#include "output/inserter.hpp"
#include "output/table_upgrade.hpp"
#include "study/exports.hpp"
#include "study/summary.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

int64_t number_from(const SqlConnection& database, const std::string& sql) {
  int64_t number = 0;
  database.query(sql, [&](const SqlRow& row) { number = row.integer(0); });
  return number;
}

/// Version 1 did not know when a run was captured, so its runs keep the order of their merging.
void add_order_columns(const SqlConnection& history) {
  if (number_from(history, "SELECT count(*) FROM pragma_table_info('run') WHERE name = 'captured'") > 0)
    return;
  history.execute(
      "ALTER TABLE run ADD captured TEXT; ALTER TABLE run ADD merged TEXT; ALTER TABLE run ADD input_id TEXT;"
      "ALTER TABLE run ADD step_measure TEXT;"
      "UPDATE run SET captured = strftime('%Y-%m-%dT%H:%M:%fZ', created), merged = "
      "strftime('%Y-%m-%dT%H:%M:%fZ', created), step_measure = 'device_span'");
}

void add_unit_columns(const SqlConnection& history) {
  if (number_from(history, "SELECT count(*) FROM pragma_table_info('run') WHERE name = 'step_source'") == 0)
    history.execute(
        "ALTER TABLE run ADD step_source TEXT; ALTER TABLE run ADD step_unit TEXT; ALTER TABLE run ADD "
        "whole_run INTEGER");
}

void add_recorders_columns(const SqlConnection& history) {
  if (number_from(history, "SELECT count(*) FROM pragma_table_info('run') WHERE name = 'capture_reason'") ==
      0)
    history.execute("ALTER TABLE run ADD unprofiled_step_us REAL; ALTER TABLE run ADD capture_reason TEXT");
}

void create_run_tables(const SqlConnection& history) {
  history.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};"
                  "CREATE TABLE run (run_id TEXT PRIMARY KEY, name TEXT, created TEXT, expected_ranks "
                  "INTEGER, found_ranks INTEGER, "
                  "complete INTEGER, steps INTEGER, step_us REAL, slowdown REAL, parallel_efficiency REAL);"
                  "CREATE TABLE label (run_id TEXT, key TEXT, value TEXT, PRIMARY KEY (run_id, key))",
                  history_application_id, history_version));
  add_order_columns(history);
  add_unit_columns(history);
  add_recorders_columns(history);
}

/// One for each view, in their order.
const std::vector<Table>& view_tables() {
  static const std::vector<Table> tables = [] {
    std::vector<Table> made;
    for (const views::View* view : views::all_views()) {
      std::vector<Column>& columns = made.emplace_back(view->table).columns;
      columns.insert(columns.begin(), {"run_id", ColumnType::text});
    }
    return made;
  }();
  return tables;
}

Tables view_table_pointers() {
  Tables tables;
  for (const Table& table : view_tables()) tables.push_back(&table);
  return tables;
}

void copy_view(const StoredResult& result, size_t index, auto& rows) {
  const views::View& view = *views::all_views()[index];
  const std::string run_id = result.run_id();
  std::vector<Value> cells;
  result.query(result.query_of(view), [&](const SqlRow& row) {
    cells = {run_id};
    for (int column = 0; column < static_cast<int>(view.table.columns.size()); ++column) {
      cells.push_back(view.table.columns[column].type == ColumnType::text ? Value(row.text(column))
                                                                          : row.real_or(column, unknown));
    }
    rows.add_row(cells);
  });
}

/// Inserts the run and its labels, unless it is there. The result need not be open any more.
std::string run_statements(const StoredResult& result) {
  const Summary summary = summarise_times(result);
  const auto real = [](double number) { return std::isfinite(number) ? fmt::format("{}", number) : "NULL"; };
  const auto text_of = [](const OwnedText& text) { return text ? sql_literal(*text) : "NULL"; };
  const std::string run_id = sql_literal(result.run_id());
  const OwnedText created = result.info("provenance.created");
  std::vector<std::string> words{created.value_or(result.run_id())};
  std::string script;
  for (const auto& [key, value] : result.labels()) {
    script += fmt::format("INSERT OR IGNORE INTO label VALUES ({}, {}, {});", run_id, sql_literal(key),
                          sql_literal(value));
    words.push_back(fmt::format("{}={}", key, value));
  }
  const auto time_of = [&](const OwnedText& text) {
    return fmt::format("strftime('%Y-%m-%dT%H:%M:%fZ', {})", text ? sql_literal(*text) : "'now'");
  };
  const OwnedText merged = result.info("provenance.merged") ? result.info("provenance.merged") : created;
  return script +
         fmt::format(
             "INSERT OR IGNORE INTO run VALUES ({}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, '{}', "
             "{}, {}, {}, {}, {});",
             run_id, sql_literal(join(words, " ")), text_of(created), real(summary.expected_ranks),
             real(summary.found_ranks),
             summary.is_complete ? fmt::format("{}", *summary.is_complete) : "NULL", summary.steps_us.size(),
             real(summary.steps_us.empty() ? unknown : mean(summary.steps_us)), real(summary.slowdown),
             real(summary.parallel_efficiency),
             time_of(result.info("provenance.captured") ? result.info("provenance.captured") : merged),
             time_of(merged), sql_literal(result.input_id()), step_measure_name(result.has_wall_times()),
             text_of(result.step_source()), text_of(result.info("step_unit")),
             real(result.info_number("whole_run")), real(summary.unprofiled_step_us),
             text_of(result.info("capture_reason")));
}

/// Returns the id under which the history has the capture.
std::string add_to_history(const StoredResult& result, const SqlConnection& history) {
  if (number_from(history, "SELECT count(*) FROM sqlite_master") == 0) create_run_tables(history);
  if (number_from(history, "PRAGMA application_id") != history_application_id)
    throw SqliteError(SQLITE_ERROR, "it is not a rankfold history");
  if (number_from(history, "PRAGMA user_version") > history_version)
    throw SqliteError(SQLITE_ERROR, "a newer rankfold made it");
  add_order_columns(history);
  add_unit_columns(history);
  add_recorders_columns(history);
  for (const Table& table : view_tables())
    history.has_table(table.name) ? add_missing_columns(history, table)
                                  : history.execute(create_statement(table));
  if (number_from(history, "PRAGMA user_version") < history_version)
    history.execute(fmt::format("PRAGMA user_version = {}", history_version));
  std::string earlier_id;
  history.query(
      fmt::format("SELECT run_id FROM run WHERE run_id = {} OR (input_id = {} AND found_ranks = {})",
                  sql_literal(result.run_id()), sql_literal(result.input_id()),
                  known_or(result.info_number("found_ranks"), -1)),
      [&](const SqlRow& row) { earlier_id = row.text(0).value_or(""); });
  if (!earlier_id.empty()) return earlier_id;
  history.execute(run_statements(result));
  for (size_t index = 0; index < view_tables().size(); ++index) {
    const Table& table = view_tables()[index];
    history.execute(fmt::format("CREATE INDEX IF NOT EXISTS {0}_by_run ON {0} (run_id, {1})", table.name,
                                table.columns[1].name));
    Inserter rows(history, table.name);
    copy_view(result, index, rows);
  }
  return result.run_id();
}

}  // namespace

NewHistory::NewHistory(std::string path) : path_(std::move(path)), pages_(path_, view_table_pointers()) {}

void NewHistory::add(const StoredResult& result, int32_t position) {
  const auto place = [&](Bytes chunk) { pages_.add(chunk); };
  SegmentStore store(view_table_pointers(), static_cast<uint32_t>(position), place);
  for (size_t index = 0; index < view_tables().size(); ++index) {
    const auto rows = store.open(view_tables()[index], position);
    copy_view(result, index, *rows);
    rows->commit();
  }
  runs_.add({position, run_statements(result)});
}

void NewHistory::finish(FunctionRef<void(const SqlConnection&)> add_more) {
  pages_.finish();
  const SqlConnection history(path_, SQLITE_OPEN_READWRITE, "unix-none");
  history.execute("PRAGMA journal_mode=OFF; BEGIN");
  create_run_tables(history);
  auto runs = runs_.take();
  sort_items(runs);
  for (const auto& [position, script] : runs) history.execute(script);
  add_more(history);
  history.execute("COMMIT");
}

void export_history(const StoredResult& result, const std::string& path) {
  try {
    const SqlConnection history(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    history.execute("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
    const std::string run_id = add_to_history(result, history);
    history.execute("COMMIT");
    if (run_id != result.run_id())
      fmt::print(stderr, "rankfold: notice: the history has this capture already, as run {}\n",
                 printable(run_id));
  } catch (const SqliteError& error) {
    throw std::runtime_error(fmt::format("cannot add to {}: {}", printable(path), error.what()));
  }
}

}  // namespace rankfold
