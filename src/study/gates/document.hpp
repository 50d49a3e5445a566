#pragma once

#include <string>
#include <vector>

#include "study/gates/gate.hpp"

namespace rankfold {

/// What a gate has to say to people, for a terminal and for a pull request.
class Document {
 public:
  using Row = std::vector<std::string>;

  Document() = default;
  /// Opens with the headline, or else the outcome, and each check.
  Document(std::string_view title, const Gate& gate, const std::string& headline = "");
  void add(const std::string& paragraph);
  /// The first row is the heading.
  void add_table(const std::vector<Row>& rows);

  std::string text;
  std::string markdown;
};

/// "87.5 %", or "-" if unknown.
std::string percent_text(double share);

}  // namespace rankfold
