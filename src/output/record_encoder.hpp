#pragma once

#include <string_view>
#include <vector>

#include "model/table.hpp"

namespace rankfold {

/// Encodes rows as SQLite records, with the conversions that each column's affinity would apply.
class RecordEncoder {
 public:
  explicit RecordEncoder(const Table& table) : table_(table) {}

  /// Valid until the next call. Throws std::logic_error for a row that does not fit the declaration.
  std::string_view encode(std::span<const Value> row);

 private:
  const Table& table_;

  std::vector<char> record_;
};

}  // namespace rankfold
