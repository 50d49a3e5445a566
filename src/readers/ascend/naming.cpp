#include "readers/ascend/naming.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

#include "model/issue.hpp"
#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {

std::string_view without_companion_suffix(std::string_view name) {
  return between(name, "", "-wal").value_or(between(name, "", "-journal").value_or(name));
}

std::optional<int32_t> device_of_folder(std::string_view name) {
  const std::string_view digits = between(name, "device_", "").value_or("");
  if (!all_digits(digits) || digits.size() > 6) return std::nullopt;
  return static_cast<int32_t>(parse_integer(digits).value_or(0));
}

std::optional<int64_t> capture_time_ms(std::string_view name) {
  const auto words = split(name, '_');
  std::string_view stamp;
  for (const std::string_view word : words) {
    if (all_digits(word) && (word.size() >= 14 || stamp.size() < 14)) stamp = word;
  }
  // PROF_<n>_<timestamp>_<id>, whose id may be all digits too.
  if (words.size() == 4 && words[0] == "PROF" && all_digits(words[2])) stamp = words[2];
  if (stamp.size() < 14) return parse_integer(stamp);

  const std::string digits = std::string(stamp) + "000";
  const auto field = [&](size_t start, size_t length) { return std::stoi(digits.substr(start, length)); };
  std::tm time{.tm_sec = field(12, 2),
               .tm_min = field(10, 2),
               .tm_hour = field(8, 2),
               .tm_mday = field(6, 2),
               .tm_mon = field(4, 2) - 1,
               .tm_year = field(0, 4) - 1900};
  return int64_t{::timegm(&time)} * 1000 + field(14, 3);
}

bool is_device_info(std::string_view name) {
  return all_digits(between(name, "info.json.", "").value_or(""));
}

}  // namespace rankfold::ascend
