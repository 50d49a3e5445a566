#include "input/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/spirit/home/x3.hpp>
#include <cctype>

#include "model/limits.hpp"
#include "model/numbers.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

using Row = CsvTable::Row;

std::string whole_text_of(const File& file) {
  std::string text;
  read_text(file, limits::csv_bytes, text);
  return text;
}

std::string comparable(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return letters;
}

std::optional<double> parse_with_decimal_comma(std::string cell) {
  if (cell.find('.') != std::string::npos) return std::nullopt;
  std::replace(cell.begin(), cell.end(), ',', '.');
  return parse_real(cell);
}

/// "12,5" and "1234,567" can only be decimals, whereas "1,234" could be a thousand.
bool proves_decimal_comma(const std::string& cell) {
  const size_t comma = cell.find(',');
  return comma != std::string::npos && (comma > 3 || cell.size() - comma != 4) &&
         parse_with_decimal_comma(cell);
}

}  // namespace

CsvTable::CsvTable(const File& file, std::string_view known_column)
    : CsvTable(whole_text_of(file), known_column) {}

CsvTable::CsvTable(std::string_view text, std::string_view known_column) {
  const std::string wanted = comparable(known_column);
  const auto is_header = [&](const Row& row) {
    return row.size() > 1 &&
           std::any_of(row.begin(), row.end(), [&](auto& cell) { return comparable(cell) == wanted; });
  };
  for (const char separator : {',', ';', '\t', '|', ':'}) {
    rows_ = split_rows(text, separator);
    const auto header = std::find_if(rows_.begin(), rows_.end(), is_header);
    if (header == rows_.end()) continue;
    header_ = *header;
    rows_.erase(rows_.begin(), header + 1);
    break;
  }
  if (header_.empty()) {
    throw InputError(
        fmt::format("no line has a column '{}' between commas, semicolons or tabs", known_column));
  }
  while (header_.back().empty()) header_.pop_back();
  std::erase_if(rows_, is_header);
  for (Row& row : rows_) {
    while (row.size() > header_.size() && row.back().empty()) row.pop_back();
    if (row.size() != header_.size()) {
      throw InputError(fmt::format("the row that starts with '{}' has {} where the header has {}",
                                   row.front().substr(0, 30), counted(row.size(), "cell"), header_.size()));
    }
    has_decimal_commas_ = has_decimal_commas_ || std::any_of(row.begin(), row.end(), proves_decimal_comma);
  }
}

std::optional<size_t> CsvTable::column(std::string_view name) const {
  std::optional<size_t> found;
  for (size_t index = 0; index < header_.size(); ++index) {
    if (comparable(header_[index]) != comparable(name)) continue;
    if (found) throw InputError(fmt::format("the column '{}' stands twice", name));
    found = index;
  }
  return found;
}

double CsvTable::number(const Row& row, size_t column, BadValues& bad) const {
  const std::string& cell = row[column];
  if (cell.empty()) return unknown;
  const auto value = has_decimal_commas_ ? parse_with_decimal_comma(cell) : parse_real(cell);
  if (!value) bad.add(header_[column], cell);
  return value.value_or(unknown);
}

std::vector<Row> split_rows(std::string_view text, char separator) {
  namespace x3 = boost::spirit::x3;
  const auto cell_end = x3::lit(separator) | x3::eol | x3::eoi;
  const auto closing_quote = '"' >> *x3::lit(' ') >> &cell_end;
  const auto quoted = x3::rule<class Quoted, std::string>() =
      *x3::lit(' ') >> '"' >> *(('"' >> x3::char_('"')) | (x3::char_ - closing_quote)) >> -closing_quote;
  const auto plain = x3::rule<class Plain, std::string>() = *(x3::char_ - cell_end);

  std::vector<Row> rows;
  Row row;
  const auto add_cell = [&](auto& context) { row.emplace_back(trimmed(x3::_attr(context))); };
  const auto end_row = [&](auto& /*context*/) {
    if (std::any_of(row.begin(), row.end(), [](auto& cell) { return !cell.empty(); })) rows.push_back(row);
    row.clear();
  };
  x3::parse(text.begin(), text.end(),
            ((quoted[add_cell] | plain[add_cell]) % separator >> x3::eps[end_row]) % x3::eol);
  return rows;
}

}  // namespace rankfold
