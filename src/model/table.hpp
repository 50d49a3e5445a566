#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/numbers.hpp"

namespace rankfold {

enum class ColumnType : uint8_t { integer, real, numeric, text };

struct Column {
  std::string_view name;
  ColumnType type;
  std::string_view unit;
  std::string_view meaning;
};

/// The one declaration of a table, from which its DDL and its page in the manual are made.
struct Table {
  std::string_view name;
  std::string_view meaning;
  std::vector<Column> columns;
};

using Tables = std::vector<const Table*>;

std::string_view name_of(ColumnType type);
std::string create_statement(const Table& table);

/// One cell on its way to a table. Text is borrowed. Unknown numbers and empty optionals are NULL.
struct Value {
  enum class Kind : uint8_t { null, integer, real, text };

  Value() = default;
  Value(std::nullopt_t /*null*/) {}
  Value(std::integral auto number) : kind(Kind::integer), integer(static_cast<int64_t>(number)) {}
  Value(double number) : kind(is_known(number) ? Kind::real : Kind::null), real(number) {}
  Value(std::string_view text)
      : kind(Kind::text), text_size(static_cast<uint32_t>(text.size())), letters(text.data()) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

  [[nodiscard]] std::string_view text() const { return {letters, text_size}; }

  Kind kind = Kind::null;
  uint32_t text_size = 0;
  union {
    int64_t integer = 0;
    double real;
    const char* letters;
  };
};

/// Takes a run of one table's rows from one thread. Rows that are never committed are dropped.
class RowSink {
 public:
  virtual ~RowSink() = default;
  virtual void add_row(std::span<const Value> row) = 0;
  void add(std::initializer_list<Value> row) { add_row({row.begin(), row.size()}); }
  virtual void commit() = 0;
};

/// Where analyses put rows, from any thread of any process.
class TableStore {
 public:
  virtual ~TableStore() = default;
  /// Runs stand in the table by rising `position`, whoever wrote them and when. A position is used once.
  virtual std::unique_ptr<RowSink> open(const Table& table, int32_t position) = 0;
};

}  // namespace rankfold
