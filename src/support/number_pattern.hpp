#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace rankfold {

/// A regular expression, in any letter case, whose first group is a number.
class NumberPattern {
 public:
  /// Only so many of a text's last bytes are searched: the library recurses on each letter.
  static constexpr size_t most_bytes = 1024;

  /// Throws std::invalid_argument.
  explicit NumberPattern(const std::string& expression);
  /// Nothing if it does not match; an empty text if it has no group.
  [[nodiscard]] std::optional<std::string> find_in(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace rankfold
