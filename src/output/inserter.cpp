#include "output/inserter.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace rankfold {

Inserter::Inserter(const SqlConnection& database, std::string_view table) : database_(database) {
  const std::string name = sql_identifier(table);
  const auto column_count =
      static_cast<size_t>(sqlite3_column_count(database.prepare("SELECT * FROM " + name).get()));
  insert_ = database.prepare(fmt::format("INSERT INTO {} VALUES ({})", name, join({column_count, "?"}, ",")));
}

void Inserter::add_row(std::span<const Value> row) {
  sqlite3_stmt* insert = insert_.get();
  int index = 0;
  for (const Value& value : row) {
    ++index;
    switch (value.kind) {
      case Value::Kind::null:
        database_.check(sqlite3_bind_null(insert, index));
        break;
      case Value::Kind::integer:
        database_.check(sqlite3_bind_int64(insert, index, value.integer));
        break;
      case Value::Kind::real:
        database_.check(sqlite3_bind_double(insert, index, value.real));
        break;
      case Value::Kind::text:
        database_.check(sqlite3_bind_text64(insert, index, value.text_size > 0 ? value.letters : "",
                                            value.text_size, SQLITE_STATIC, SQLITE_UTF8));
        break;
    }
  }
  database_.check(sqlite3_step(insert));
  sqlite3_reset(insert);
}

}  // namespace rankfold
