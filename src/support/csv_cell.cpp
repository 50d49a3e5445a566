#include "support/csv_cell.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "support/text.hpp"

namespace rankfold {

std::string csv_cell(std::string_view text) {
  const bool looks_like_formula = text.substr(0, 1).find_first_of("=+-@\t\r") == 0 && !parse_real(text);
  std::string plain = std::string(looks_like_formula ? "'" : "").append(text);
  const bool needs_quotes = std::any_of(plain.begin(), plain.end(), [](char letter) {
    return letter == ',' || letter == ';' || letter == '"' || letter == '\t' || letter == '\r' ||
           letter == '\n';
  });
  return needs_quotes ? '"' + boost::replace_all_copy(plain, "\"", "\"\"") + '"' : plain;
}

std::string csv_cell(const SqlRow& row, int column) {
  return row.type(column) == SQLITE_FLOAT ? fmt::format("{}", row.real(column))
                                          : csv_cell(row.text(column).value_or(""));
}

}  // namespace rankfold
