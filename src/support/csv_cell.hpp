#pragma once

#include <string>
#include <string_view>

#include "support/sqlite.hpp"

namespace rankfold {

/// Text as one CSV cell, quoted where it must be, that no spreadsheet will run as a formula.
std::string csv_cell(std::string_view text);

/// Appends the cell to `line`: a number in its shortest exact form, and nothing for NULL.
void append_csv_cell(std::string& line, const SqlRow& row, int column);

}  // namespace rankfold
