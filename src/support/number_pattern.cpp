#include "support/number_pattern.hpp"

#include <regex>

namespace rankfold {

struct NumberPattern::Compiled {
  std::regex expression;
};

NumberPattern::NumberPattern(const std::string& expression) {
  try {
    compiled_ = std::make_shared<Compiled>(Compiled{std::regex(expression, std::regex::icase)});
  } catch (const std::regex_error& error) {
    throw std::invalid_argument(error.what());
  }
}

std::optional<std::string> NumberPattern::find_in(std::string_view text) const {
  text.remove_prefix(text.size() - std::min(text.size(), most_bytes));
  std::cmatch match;
  if (!std::regex_search(text.data(), text.data() + text.size(), match, compiled_->expression))
    return std::nullopt;
  return match.str(1);
}

}  // namespace rankfold
