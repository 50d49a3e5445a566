#pragma once

#include <string>
#include <string_view>

namespace rankfold {

/// Text as one CSV cell, quoted where it must be, that no spreadsheet will run as a formula.
std::string csv_cell(std::string_view text);

}  // namespace rankfold
