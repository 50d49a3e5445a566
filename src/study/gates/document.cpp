#include "study/gates/document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace rankfold {
namespace {

/// With no markup, table cell, link or mention left in it.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (std::string_view("\\`*_[]<>|#~&!$@").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

Document::Document(std::string_view title, const Gate& gate, const std::string& headline) {
  const auto words_of = [](Outcome outcome) { return as_words(name_of(outcome)); };
  const std::string outcome = headline.empty() ? words_of(gate.outcome()) : headline;
  text = fmt::format("{}: {}\n", title, printable(outcome));
  markdown = fmt::format("## {}: {}\n\n", title, markdown_text(outcome));
  const auto add_item = [&](const std::string& item) {
    text += fmt::format("  {}\n", printable(item));
    markdown += fmt::format("- {}\n", markdown_text(item));
  };
  for (const Check& check : gate.checks) {
    add_item(gate.checks.size() == 1
                 ? check.detail
                 : fmt::format("{}, {}: {}", check.name, words_of(check.outcome), check.detail));
  }
  for (const std::string& note : gate.notes) add_item("Note: " + note);
}

void Document::add(const std::string& paragraph) {
  text += fmt::format("\n{}\n", printable(paragraph));
  markdown += fmt::format("\n{}\n", markdown_text(paragraph));
}

void Document::add_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  text += '\n';
  markdown += '\n';
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      text += column == 0 ? fmt::format("{:<{}}", cell, widths[0])
                          : fmt::format("  {:>{}}", cell, widths[column]);
      markdown += fmt::format("| {} ", markdown_text(row[column]));
    }
    text += '\n';
    markdown += "|\n";
    if (&row == &rows.front()) markdown += fmt::format("|---|{}|\n", join({row.size() - 1, "--:"}, "|"));
  }
}

std::string percent_text(double share) {
  return is_known(share) ? fmt::format("{:.1f} %", 100 * share) : "-";
}

}  // namespace rankfold
