#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/rank_set.hpp"

namespace rankfold {

/// A regular expression, in any letter case, whose first group is a number.
class NumberPattern {
 public:
  /// Throws std::invalid_argument.
  explicit NumberPattern(const std::string& expression);
  /// Nothing if it does not match; an empty text if it has no group.
  [[nodiscard]] std::optional<std::string> find_in(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

/// What the user says of the input, over what it says of itself.
struct ReadOptions {
  std::string format;  // Empty: any.
  bool wants_timelines = false;
  std::optional<NumberPattern> rank_pattern;
  NumberPattern step_pattern{
      R"(^(?:profiler|train(?:ing)?|global)?[ _]?(?:step|iteration|iter)[ _#:=-]*(\d*)$)"};
};

}  // namespace rankfold
