#include "model/names.hpp"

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

}  // namespace rankfold
