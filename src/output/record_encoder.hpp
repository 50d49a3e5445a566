#pragma once

#include <string_view>
#include <vector>

#include "model/table.hpp"

namespace rankfold {

/// Encodes rows as SQLite records, with the conversions that each column's affinity would apply.
class RecordEncoder {
 public:
  explicit RecordEncoder(const Table& table) : table_(table) {}

  /// Writes the record at `offset` in `buffer`, which grows as needed, and returns its size. Bytes behind it
  /// may be overwritten. Throws std::logic_error for a row that does not fit the declaration.
  size_t encode(std::span<const Value> row, std::vector<char>& buffer, size_t offset) const;

 private:
  const Table& table_;
};

}  // namespace rankfold
