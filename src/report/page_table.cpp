#include "report/page_table.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/text.hpp"

namespace rankfold {

PageTable::PageTable(const std::vector<std::string>& columns) {
  std::vector<std::string> names(columns.size());
  std::transform(columns.begin(), columns.end(), names.begin(), json_quoted);
  text_ = fmt::format(R"({{"columns":[{}],"rows":[)", join(names, ","));
}

void PageTable::add_row(std::span<const Value> row) {
  text_ += text_.back() == '[' ? "[" : ",[";
  for (const Value& value : row) {
    if (&value != row.data()) text_ += ',';
    text_ += value.kind == Value::Kind::text                                 ? json_quoted(value.text())
             : value.kind == Value::Kind::integer                            ? std::to_string(value.integer)
             : value.kind == Value::Kind::null || !std::isfinite(value.real) ? "null"
             : std::abs(value.real) < 1e3 ? fmt::format("{:.4g}", value.real)
                                          : fmt::format("{:.0f}", value.real);
  }
  text_ += ']';
}

PageTable& PageTable::add(const StoredResult& result, const std::string& sql) {
  std::vector<Value> values;
  result.query(sql, [&](const SqlRow& row) {
    values.clear();
    for (int column = 0; column < row.size(); ++column)
      values.push_back(row.type(column) == SQLITE_TEXT ? Value(row.text(column))
                                                       : Value(row.real_or(column, unknown)));
    add_row(values);
  });
  return *this;
}

std::string table_json(const StoredResult& result, const std::vector<std::string>& columns,
                       std::string_view source) {
  std::vector<std::string> names(columns.size());
  std::transform(columns.begin(), columns.end(), names.begin(), sql_identifier);
  return PageTable(columns).add(result, fmt::format("SELECT {} FROM {}", join(names, ","), source)).json();
}

}  // namespace rankfold
