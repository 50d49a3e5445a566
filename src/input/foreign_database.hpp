#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "input/database_image.hpp"
#include "input/database_recovery.hpp"
#include "model/issue.hpp"
#include "model/numbers.hpp"

namespace rankfold {

/// A SQLite database that someone else wrote, and that may be damaged or hostile. Only its plain
/// tables and stored columns are visible. Whatever is wrong with it comes out as an InputError.
class ForeignDatabase {
 public:
  explicit ForeignDatabase(const DatabaseFiles& files);
  ForeignDatabase(const ForeignDatabase&) = delete;

  [[nodiscard]] bool has_table(std::string_view table) const;
  bool has_column(std::string_view table, std::string_view column);
  [[nodiscard]] std::vector<std::string> tables_starting_with(std::string_view prefix) const;
  /// A table such as "HOST_INFO_V2" for a missing "HOST_INFO".
  [[nodiscard]] std::optional<std::string> similar_table(std::string_view table) const;

  /// Visits the named columns of every row, in stored order. A column that is absent reads as NULL.
  void scan(std::string_view table, const std::vector<std::string_view>& columns, RowVisitor visit);
  void query(const std::string& sql, RowVisitor visit);
  std::vector<std::string> column_names(const std::string& sql);

 private:
  void guarded(FunctionRef<void()> statements);

  DatabaseImage image_;
  std::optional<SqlConnection> connection_;
  uint64_t work_left_ = 0;
  std::map<std::string, std::string> tables_;  // By lower-case name.
  std::map<std::string, std::set<std::string>, std::less<>> columns_;
};

/// A database on disk, with its log or its journal if it has one.
DatabaseFiles database_files_at(const std::string& path);

/// The slow way of number_in(), for text, NULL and infinities.
double unusual_number_in(SqlRow row, int column, std::string_view field, BadValues& bad);

/// The cell as a finite number. NULL is unknown; anything else is unknown and counted as bad.
[[gnu::always_inline]] inline double number_in(const SqlRow& row, int column, std::string_view field,
                                               BadValues& bad) {
  const int type = row.type(column);
  const double number = type == SQLITE_FLOAT || type == SQLITE_INTEGER ? row.real(column) : unknown;
  return std::isfinite(number) ? number : unusual_number_in(row, column, field, bad);
}
/// The cell as a whole number, which some writers store as text.
std::optional<int64_t> integer_in(SqlRow row, int column);

}  // namespace rankfold
