#include "support/csv_cell.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace rankfold {
namespace {

void append_text(std::string& line, std::string_view text) {
  const bool looks_like_formula = text.substr(0, 1).find_first_of("=+-@\t\r") == 0 && !parse_real(text);
  const bool needs_quotes = std::any_of(text.begin(), text.end(), [](char letter) {
    return letter == ',' || letter == ';' || letter == '"' || letter == '\t' || letter == '\r' ||
           letter == '\n';
  });
  if (needs_quotes) line += '"';
  if (looks_like_formula) line += '\'';
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos; text.remove_prefix(quote + 1))
    line.append(text.substr(0, quote + 1)) += '"';
  line += text;
  if (needs_quotes) line += '"';
}

void append_number(std::string& line, auto number) {
  std::array<char, 32> digits{};
  const char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  line.append(digits.data(), static_cast<size_t>(end - digits.data()));
}

}  // namespace

std::string csv_cell(std::string_view text) {
  std::string cell;
  append_text(cell, text);
  return cell;
}

void append_csv_cell(std::string& line, const SqlRow& row, int column) {
  switch (row.type(column)) {
    case SQLITE_INTEGER:
      return append_number(line, row.integer(column));
    case SQLITE_FLOAT:
      return append_number(line, row.real(column));
    default:
      return append_text(line, row.text(column).value_or(""));
  }
}

}  // namespace rankfold
