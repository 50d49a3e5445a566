#include "output/rank_exports.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "model/mode_schema.hpp"
#include "model/rank_set.hpp"
#include "model/result_files.hpp"
#include "support/csv_cell.hpp"
#include "support/os_file.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

class CsvFile {
 public:
  explicit CsvFile(const std::string& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {}

  void add(std::string_view cell) { text_.append(cell) += ','; }
  void add(const SqlRow& row, int column) {
    if (row.is_null(column)) return add("N/A");
    append_csv_cell(text_, row, column);
    text_ += ',';
  }
  void end_row() {
    text_.back() = '\n';
    if (text_.size() > size_t{1} << 20) flush();
  }
  void finish() {
    flush();
    file_.sync();
  }

 private:
  void flush() {
    file_.write_at(written_bytes_, text_);
    written_bytes_ += text_.size();
    text_.clear();
  }

  OsFile file_;
  std::string text_;
  uint64_t written_bytes_ = 0;
};

/// A rank's rows have its number in the upper half of their rowids.
std::string rows_of(const Table& table, int64_t rank) {
  return fmt::format("{} WHERE rowid BETWEEN {} AND {}", table.name, rank << 32, ((rank + 1) << 32) - 1);
}

void write_calls(const SqlConnection& database, Rank rank, const std::string& path) {
  CsvFile file(path);
  for (const Column& column : std::span(schema::api_statistic.columns).subspan(1)) file.add(column.name);
  file.end_row();
  database.query("SELECT * FROM " + rows_of(schema::api_statistic, rank), [&](const SqlRow& row) {
    for (int column = 1; column < row.size(); ++column) file.add(row, column);
    file.end_row();
  });
  file.finish();
}

/// Sorted by the profiler's names, two of which the table has changed.
std::vector<std::string> counter_names(const SqlConnection& database, Rank rank) {
  std::set<std::string, std::less<>> names;
  database.scan("name", rows_of(schema::kernel_counters, rank), [&](const SqlRow& row) {
    if (!names.contains(row.text(0).value_or(""))) names.emplace(row.text(0).value_or(""));
  });
  const auto original = [](std::string_view name) {
    return name == "aicore_time" ? "aic_total_time" : name == "aiv_time" ? "aiv_total_time" : name;
  };
  std::vector<std::string> sorted(names.begin(), names.end());
  sort_items(sorted, [&](std::string_view a, std::string_view b) { return original(a) < original(b); });
  return sorted;
}

void write_kernels(const SqlConnection& database, Rank rank, const std::string& path) {
  const std::string source = rows_of(schema::kernel_details, rank);
  bool has_states = false;
  database.query(fmt::format("SELECT 1 FROM {} AND op_state NOT NULL LIMIT 1", source),
                 [&](const SqlRow&) { has_states = true; });
  const std::vector<std::string> counters = counter_names(database, rank);
  std::map<std::string_view, size_t> places;
  std::string columns = "kernel, task_wait_time";
  CsvFile file(path);
  for (const Column& column : std::span(schema::kernel_details.columns).subspan(2)) {
    if (column.name == "task_wait_time" || (column.name == "op_state" && !has_states)) continue;
    columns.append(", ").append(column.name);
    file.add(column.name);
  }
  for (const std::string& name : counters) {
    places.try_emplace(name, places.size());
    file.add(csv_cell(name));
  }
  file.add("task_wait_time");
  file.end_row();

  // Both tables are in the order of their kernels.
  const SqlStatement statement =
      database.prepare("SELECT kernel, name, value FROM " + rows_of(schema::kernel_counters, rank));
  sqlite3_stmt* counter = statement.get();
  int status = sqlite3_step(counter);
  std::vector<std::string> values;
  database.scan(columns, source, [&](const SqlRow& row) {
    values.assign(counters.size(), "N/A");
    for (; status == SQLITE_ROW && sqlite3_column_int64(counter, 0) == row.integer(0);
         status = sqlite3_step(counter)) {
      std::array cells{sqlite3_column_value(counter, 1), sqlite3_column_value(counter, 2)};
      const SqlRow own(cells.data(), 2);
      if (own.is_null(1)) continue;
      std::string& value = values[places.at(own.text(0).value_or(""))];
      value.clear();
      append_csv_cell(value, own, 1);
    }
    for (int column = 2; column < row.size(); ++column) file.add(row, column);
    for (const std::string& value : values) file.add(value);
    file.add(row, 1);
    file.end_row();
  });
  if (status != SQLITE_DONE) database.check(status);
  file.finish();
}

}  // namespace

void write_rank_exports(ResultFolder& folder, const Workers& workers) {
  const SqlConnection database = folder.open_database();
  if (!database.has_table(schema::kernel_details.name)) return;
  std::vector<Rank> ranks;
  for (size_t known = SIZE_MAX; std::exchange(known, ranks.size()) != ranks.size();) {
    database.query(fmt::format("SELECT rankId FROM KernelDetails WHERE rowid >= {} LIMIT 1",
                               ranks.empty() ? 0 : int64_t{ranks.back() + 1} << 32),
                   [&](const SqlRow& row) { ranks.push_back(static_cast<Rank>(row.integer(0))); });
  }
  const std::string& root = folder.stage(result_files::rank_exports);
  const std::string& database_path = folder.stage(result_files::database);
  std::filesystem::create_directory(root);
  workers.for_each(ranks.size(), [&](size_t index) {
    const SqlConnection own(database_path, SQLITE_OPEN_READONLY, "unix-none");
    const std::string path = fmt::format("{}/rank_{}", root, ranks[index]);
    std::filesystem::create_directory(path);
    write_calls(own, ranks[index], path + "/api_statistic.csv");
    write_kernels(own, ranks[index], path + "/kernel_details.csv");
  });
}

}  // namespace rankfold
