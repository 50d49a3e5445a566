#pragma once

#include <span>

#include "input/foreign_database.hpp"
#include "readers/ascend/rows.hpp"

namespace rankfold::ascend {

/// A table of analysis.db or communication_analyzer.db, and the stream that it fills.
struct AnalyzerTable {
  Stream stream;
  std::string_view name;
  /// Returns the number of rows delivered.
  uint64_t (*read)(ForeignDatabase& database, std::string_view table, const RowTarget& target);
};

std::span<const AnalyzerTable> analyzer_tables();

}  // namespace rankfold::ascend
