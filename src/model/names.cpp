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

bool is_point_to_point(Text operation_name) {
  const std::string_view name = operation_name.value_or("");
  // Asked of every operation, so four letters are compared at once.
  const auto word = [](const char* letters) { return short_text::load<uint32_t>(letters) | 0x20202020U; };
  for (size_t at = 0; at + 4 <= name.size(); ++at) {
    const uint32_t here = word(&name[at]);
    if (here == word("send") || here == word("recv")) return true;
    if (here == word("rece") && at + 7 <= name.size() && word(&name[at + 3]) == word("eive")) return true;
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
