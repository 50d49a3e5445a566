#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/file.hpp"
#include "model/issue.hpp"

namespace rankfold {

/// A small table of text, as a profiler wrote it or a spreadsheet saved it again.
class CsvTable {
 public:
  /// The header is the first line that has `known_column` among other cells, when split at commas,
  /// semicolons, tabs, bars or colons. Lines above it and blank rows are skipped.
  CsvTable(const File& file, std::string_view known_column);
  CsvTable(std::string_view text, std::string_view known_column);

  using Row = std::vector<std::string>;

  /// Ignores letter case, spaces and punctuation. A name that stands twice is an InputError.
  [[nodiscard]] std::optional<size_t> column(std::string_view name) const;
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  /// An empty cell is unknown; another that is no number is unknown and counted as bad.
  double number(const Row& row, size_t column, BadValues& bad) const;

 private:
  Row header_;
  std::vector<Row> rows_;  // Each as wide as the header.
  bool has_decimal_commas_ = false;
};

/// For text with no header. Blank rows are skipped.
std::vector<CsvTable::Row> split_rows(std::string_view text, char separator);

}  // namespace rankfold
