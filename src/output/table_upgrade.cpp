#include "output/table_upgrade.hpp"

#include <fmt/format.h>

#include <set>

#include "support/text.hpp"

namespace rankfold {

void add_missing_columns(const SqlConnection& database, const Table& table) {
  std::set<std::string, std::less<>> stored;
  database.query(fmt::format("SELECT name FROM pragma_table_info({}, 'main')", sql_literal(table.name)),
                 [&](const SqlRow& row) { stored.emplace(row.text(0).value_or("")); });
  for (const Column& column : table.columns) {
    if (!stored.contains(column.name))
      database.execute(fmt::format("ALTER TABLE main.{} ADD COLUMN {} {}", sql_identifier(table.name),
                                   sql_identifier(column.name), name_of(column.type)));
  }
}

}  // namespace rankfold
