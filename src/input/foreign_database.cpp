#include "input/foreign_database.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "input/folder.hpp"
#include "model/limits.hpp"
#include "model/numbers.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr int instructions_per_work_unit = 10'000;

}  // namespace

ForeignDatabase::ForeignDatabase(const DatabaseFiles& files) : image_(committed_state(files)) {
  guarded([&] {
    sqlite3* handle = connection_.emplace(image_.connect()).handle();
    for (const int feature : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                              SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_DQS_DML}) {
      sqlite3_db_config(handle, feature, 0, nullptr);
    }
    // Lets a file that is shorter than its header says be opened, for the tables that it holds whole.
    sqlite3_db_config(handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, limits::database_cell_bytes);
    sqlite3_progress_handler(
        handle, instructions_per_work_unit,
        [](void* work_left) { return static_cast<int>(--*static_cast<uint64_t*>(work_left) == 0); },
        &work_left_);
    // A scan reads each page once, and a small cache stays in the CPU's.
    connection_->execute("PRAGMA cell_size_check=ON; PRAGMA cache_size=32");
    connection_->query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0",
                       [&](const SqlRow& row) {
                         const std::string_view name = row.text(0).value_or("");
                         tables_.emplace(lower_case(name), name);
                       });
  });
}

void ForeignDatabase::guarded(FunctionRef<void()> statements) {
  // Pages that point at each other can make a small file endless. Sound ones need a tenth of this.
  constexpr uint64_t instructions_per_byte = 50;
  work_left_ = 100 + image_.size() * instructions_per_byte / instructions_per_work_unit;
  try {
    statements();
  } catch (const SqliteError& error) {
    image_.rethrow_failure();
    switch (error.code()) {
      case SQLITE_TOOBIG:
        throw_over_limit("a cell's size", readable_size(limits::database_cell_bytes));
      case SQLITE_INTERRUPT:
        throw InputError("its pages form a loop");
      case SQLITE_FULL:
      case SQLITE_CANTOPEN:
        throw std::runtime_error(fmt::format("cannot sort in {}: {}", scratch_folder(), error.what()));
      default:
        throw InputError(error.what());
    }
  }
}

bool ForeignDatabase::has_table(std::string_view table) const { return tables_.contains(lower_case(table)); }

std::optional<std::string> ForeignDatabase::similar_table(std::string_view table) const {
  const std::string prefix = lower_case(table);
  const auto next = tables_.upper_bound(prefix);
  return next != tables_.end() && next->first.starts_with(prefix) ? std::optional(next->second)
                                                                  : std::nullopt;
}

bool ForeignDatabase::has_column(std::string_view table, std::string_view column) {
  auto known = columns_.find(table);
  if (known == columns_.end()) {
    std::set<std::string> names;
    // table_info leaves out generated columns, whose expressions we would rather not run.
    query(fmt::format("PRAGMA table_info({})", sql_identifier(table)),
          [&](const SqlRow& row) { names.insert(lower_case(row.text(1).value_or(""))); });
    known = columns_.emplace(table, std::move(names)).first;
  }
  return known->second.contains(lower_case(column));
}

void ForeignDatabase::scan(std::string_view table, const std::vector<std::string_view>& columns,
                           RowVisitor visit) {
  std::vector<std::string> selected;
  selected.reserve(columns.size());
  for (const std::string_view column : columns) {
    selected.push_back(has_column(table, column) ? sql_identifier(column) : "NULL");
  }
  guarded([&] { connection_->scan(join(selected, ","), sql_identifier(table) + " NOT INDEXED", visit); });
}

void ForeignDatabase::query(const std::string& sql, RowVisitor visit) {
  guarded([&] { connection_->query(sql, visit); });
}

std::vector<std::string> ForeignDatabase::column_names(const std::string& sql) {
  std::vector<std::string> names;
  guarded([&] {
    const SqlStatement statement = connection_->prepare(sql);
    for (int column = 0; column < sqlite3_column_count(statement.get()); ++column)
      names.emplace_back(sqlite3_column_name(statement.get(), column));
  });
  return names;
}

DatabaseFiles database_files_at(const std::string& path) {
  const auto beside = [&](const char* suffix) {
    return std::filesystem::exists(path + suffix) ? std::optional(disk_file(path + suffix)) : std::nullopt;
  };
  return {disk_file(path), beside("-wal"), beside("-journal")};
}

double unusual_number_in(SqlRow row, int column, std::string_view field, BadValues& bad) {
  if (row.is_null(column)) return unknown;
  const std::string_view text = row.text(column).value_or("");
  if (const auto number = parse_real(text)) return *number;
  bad.add(field, text);
  return unknown;
}

std::optional<int64_t> integer_in(SqlRow row, int column) {
  switch (row.type(column)) {
    case SQLITE_INTEGER:
      return row.integer(column);
    case SQLITE_FLOAT:
      return static_cast<double>(row.integer(column)) == row.real(column) ? std::optional(row.integer(column))
                                                                          : std::nullopt;
    default:
      return parse_integer(row.text(column).value_or(""));
  }
}

std::vector<std::string> ForeignDatabase::tables_starting_with(std::string_view prefix) const {
  std::vector<std::string> names;
  for (const auto& [lower_name, name] : tables_) {
    if (lower_name.starts_with(prefix)) names.push_back(name);
  }
  return names;
}

}  // namespace rankfold
