#include "model/names.hpp"

#include <fmt/format.h>

#include <tuple>

#include "support/text.hpp"

namespace rankfold {

std::optional<int64_t> step_number(Text step) {
  if (!step) return std::nullopt;
  return parse_integer(between(*step, unmarked_step_name, "").value_or(*step));
}

bool step_precedes(Text left, Text right) {
  return left != right && std::tuple(step_number(left), left) < std::tuple(step_number(right), right);
}

std::string group_name_of(std::string_view group_id) {
  uint32_t high = 0;
  uint32_t low = 0;
  for (const char letter : group_id) {
    high = high * 29 + static_cast<unsigned char>(letter);
    low = low * 131 + static_cast<unsigned char>(letter);
  }
  return std::to_string(uint64_t{high} << 32U | low);
}

std::string ranks_in_words(const RankSet& ranks) {
  constexpr size_t most_ranges = 8;
  if (ranks.size() == 2) return fmt::format("ranks {} and {}", ranks.at(0), ranks.at(1));
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", ranks.ranges(most_ranges));
}

std::string group_words(std::string_view role, std::string_view name) {
  const std::string lowered = lower_case(role);
  std::vector<std::string> words;
  for (const std::string_view word : split(lowered, '_')) {
    if (word != "parallel" && word != "group" && word != "pg" && word != "mesh" && word != "undefined" &&
        !word.empty())
      words.emplace_back(word);
  }
  if (words.size() == 2 && words.back() == "model") words.pop_back();
  return words.empty() ? fmt::format("group {}", name) : fmt::format("the {} group", join(words, " "));
}

}  // namespace rankfold
