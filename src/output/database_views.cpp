#include "output/database_views.hpp"

#include <fmt/format.h>

#include "model/views.hpp"

namespace rankfold {

void add_views(ResultFolder& folder) {
  const SqlConnection database = folder.open_database(SQLITE_OPEN_READWRITE);
  std::string script = "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN;";
  for (const views::View* view : views::all_views()) {
    script += fmt::format(
        "CREATE VIEW v_{} AS {};", view->table.name,
        views::query_of(*view, [&](std::string_view table) { return database.has_table(table); }));
  }
  database.execute(script + "COMMIT");
}

}  // namespace rankfold
