#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/function_ref.hpp"
#include "support/handle.hpp"

namespace rankfold {

class SqliteError : public std::runtime_error {
 public:
  SqliteError(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

/// One result row, valid during the callback that receives it.
class SqlRow {
 public:
  SqlRow(sqlite3_value** cells, int size) : cells_(cells), size_(size) {}
  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] int type(int column) const { return sqlite3_value_type(cells_[column]); }
  [[nodiscard]] bool is_null(int column) const { return type(column) == SQLITE_NULL; }
  [[nodiscard]] double real(int column) const { return sqlite3_value_double(cells_[column]); }
  [[nodiscard]] double real_or(int column, double if_null) const {
    return is_null(column) ? if_null : real(column);
  }
  [[nodiscard]] int64_t integer(int column) const { return sqlite3_value_int64(cells_[column]); }
  [[nodiscard, gnu::always_inline]] std::optional<std::string_view> text(int column) const {
    const auto* letters = reinterpret_cast<const char*>(sqlite3_value_text(cells_[column]));
    if (letters == nullptr) return std::nullopt;
    return std::string_view(letters, static_cast<size_t>(sqlite3_value_bytes(cells_[column])));
  }

 private:
  sqlite3_value** cells_;
  int size_;
};

using RowVisitor = FunctionRef<void(const SqlRow&)>;
using SqlStatement = Handle<sqlite3_stmt, sqlite3_finalize>;

/// A connection, for one thread at a time. Every failure is a SqliteError.
class SqlConnection {
 public:
  /// `path` is a file name, never a URI.
  SqlConnection(const std::string& path, int open_flags, const char* vfs = nullptr);

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  void execute(const std::string& sql) const;
  [[nodiscard]] SqlStatement prepare(const std::string& sql) const;
  void query(const std::string& sql, RowVisitor visit) const;
  /// As query("SELECT <columns> FROM <source>"), a third faster: rows arrive through an aggregate
  /// function, so the virtual machine never has to stop and hand one over.
  void scan(std::string_view columns, std::string_view source, RowVisitor visit) const;
  [[nodiscard]] bool has_table(std::string_view name) const;
  void check(int status) const;

 private:
  Handle<sqlite3, sqlite3_close> handle_;
};

std::string sql_identifier(std::string_view name);
std::string sql_literal(std::string_view text);

}  // namespace rankfold
