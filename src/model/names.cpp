#include "model/names.hpp"

#include <strings.h>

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

bool is_point_to_point(Text operation_name) {
  const std::string_view name = operation_name.value_or("");
  // "send", "recv" and "receive" all have an 'e' second, which makes a cheap first test.
  for (size_t at = 0; at + 4 <= name.size(); ++at) {
    if ((name[at + 1] | 0x20) != 'e') continue;
    for (const std::string_view word : {"send", "recv", "receive"}) {
      if ((name[at] | 0x20) == word[0] && equal_ignoring_case(name.substr(at, word.size()), word))
        return true;
    }
  }
  return false;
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

}  // namespace rankfold
