#include "support/sqlite.hpp"

#include <fmt/format.h>
#include <tbb/scalable_allocator.h>

#include <exception>
#include <vector>

namespace rankfold {
namespace {

void configure_library() {
  // Preparing a statement makes hundreds of small allocations, at which TBB's allocator is quicker.
  static const sqlite3_mem_methods allocator{
      .xMalloc = [](int size) { return scalable_malloc(static_cast<size_t>(size)); },
      .xFree = scalable_free,
      .xRealloc = [](void* block, int size) { return scalable_realloc(block, static_cast<size_t>(size)); },
      .xSize = [](void* block) { return static_cast<int>(scalable_msize(block)); },
      .xRoundup = [](int size) { return (size + 15) & ~15; },
      .xInit = [](void*) { return SQLITE_OK; },
      .xShutdown = [](void*) {}};
  // Memory statistics put one global mutex around every allocation.
  [[maybe_unused]] static const int once =
      sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) | sqlite3_config(SQLITE_CONFIG_MALLOC, &allocator);
}

struct Scan {
  static constexpr const char* pointer_type = "rankfold scan";
  RowVisitor visit;
  std::exception_ptr failure;
};

/// Its arguments are a bound Scan, then the row's cells.
void visit_row(sqlite3_context* context, int count, sqlite3_value** arguments) {
  auto* scan =
      count > 0 ? static_cast<Scan*>(sqlite3_value_pointer(*arguments, Scan::pointer_type)) : nullptr;
  if (scan == nullptr) return sqlite3_result_error(context, "visit_row is not for queries", -1);
  try {
    scan->visit(SqlRow(arguments + 1, count - 1));
  } catch (...) {  // An exception must not cross SQLite's frames.
    scan->failure = std::current_exception();
    sqlite3_result_error_code(context, SQLITE_ABORT);
  }
}

std::string quoted_with(const char* format, std::string_view text) {
  const Handle<char, sqlite3_free> quoted(sqlite3_mprintf(format, std::string(text).c_str()));
  if (!quoted) throw std::bad_alloc();
  return quoted.get();
}

}  // namespace

SqlConnection::SqlConnection(const std::string& path, int open_flags, const char* vfs) {
  configure_library();
  // Distributions build SQLite to read any name that starts with "file:" as a URI.
  const std::string name = path.starts_with("file:") ? "./" + path : path;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &opened, open_flags | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(opened);
  check(status);
  check(sqlite3_create_function(handle(), "visit_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr, nullptr,
                                visit_row, [](sqlite3_context*) {}));
}

void SqlConnection::check(int status) const {
  if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
    throw SqliteError(status, sqlite3_errmsg(handle()));
  }
}

void SqlConnection::execute(const std::string& sql) const {
  check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

SqlStatement SqlConnection::prepare(const std::string& sql) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle(), sql.c_str(), -1, &statement, nullptr));
  return SqlStatement(statement);
}

void SqlConnection::query(const std::string& sql, RowVisitor visit) const {
  const SqlStatement statement = prepare(sql);
  std::vector<sqlite3_value*> cells(static_cast<size_t>(sqlite3_column_count(statement.get())));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    int column = 0;
    for (sqlite3_value*& cell : cells) cell = sqlite3_column_value(statement.get(), column++);
    visit(SqlRow(cells.data(), column));
  }
  check(status);
}

void SqlConnection::scan(std::string_view columns, std::string_view source, RowVisitor visit) const {
  Scan scan{visit, nullptr};
  const SqlStatement statement = prepare(fmt::format("SELECT visit_row(?1, {}) FROM {}", columns, source));
  check(sqlite3_bind_pointer(statement.get(), 1, &scan, Scan::pointer_type, nullptr));
  const int status = sqlite3_step(statement.get());
  if (scan.failure) std::rethrow_exception(scan.failure);
  check(status);
}

bool SqlConnection::has_table(std::string_view name) const {
  bool found = false;
  query("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = " + sql_literal(name),
        [&](const SqlRow&) { found = true; });
  return found;
}

std::string sql_identifier(std::string_view name) { return quoted_with("\"%w\"", name); }
std::string sql_literal(std::string_view text) { return quoted_with("%Q", text); }

}  // namespace rankfold
