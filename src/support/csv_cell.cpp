#include "support/csv_cell.hpp"

#include <csv.h>
#include <fmt/core.h>

#include "support/text.hpp"

namespace rankfold {

std::string csv_cell(std::string_view text) {
  const bool looks_like_formula = text.find_first_of("=+-@\t\r") == 0 && !parse_real(text);
  std::string plain = std::string(looks_like_formula ? "'" : "").append(text);
  if (plain.find_first_of(",;\"\t\r\n") == std::string::npos) return plain;
  std::string quoted(2 * plain.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), plain.data(), plain.size()));
  return quoted;
}

std::string csv_cell(const SqlRow& row, int column) {
  return row.type(column) == SQLITE_FLOAT ? fmt::format("{}", row.real(column))
                                          : csv_cell(row.text(column).value_or(""));
}

}  // namespace rankfold
