#include "model/table.hpp"

#include <fmt/format.h>

#include <array>

#include "support/sqlite.hpp"
#include "support/text.hpp"

namespace rankfold {

std::string_view name_of(ColumnType type) {
  static constexpr std::array names{"INTEGER", "REAL", "NUMERIC", "TEXT"};
  return names.at(static_cast<size_t>(type));
}

std::string create_statement(const Table& table) {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    columns.push_back(fmt::format("{} {}", sql_identifier(column.name), name_of(column.type)));
  }
  return fmt::format("CREATE TABLE {} ({})", sql_identifier(table.name), join(columns, ", "));
}

}  // namespace rankfold
