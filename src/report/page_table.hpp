#pragma once

#include <span>

#include "model/table.hpp"
#include "study/stored_result.hpp"

namespace rankfold {

/// `{"columns": [...], "rows": [[...]]}`, with no more digits than a page shows.
class PageTable {
 public:
  explicit PageTable(const std::vector<std::string>& columns);

  void add(std::initializer_list<Value> row) { add_row({row.begin(), row.size()}); }
  /// All rows of a query.
  PageTable& add(const StoredResult& result, const std::string& sql);
  [[nodiscard]] std::string json() const { return text_ + "]}"; }

 private:
  void add_row(std::span<const Value> row);

  std::string text_;
};

/// Those columns of `source`, which may be followed by any clauses.
std::string table_json(const StoredResult& result, const std::vector<std::string>& columns,
                       std::string_view source);

}  // namespace rankfold
