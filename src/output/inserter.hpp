#pragma once

#include "model/table.hpp"
#include "support/sqlite.hpp"

namespace rankfold {

/// Inserts rows through the library, for databases that are not assembled from pages.
class Inserter {
 public:
  /// `table` exists already.
  Inserter(const SqlConnection& database, std::string_view table);

  void add_row(std::span<const Value> row);
  void add(std::initializer_list<Value> row) { add_row({row.begin(), row.size()}); }

 private:
  const SqlConnection& database_;
  SqlStatement insert_;
};

}  // namespace rankfold
