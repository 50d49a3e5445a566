#pragma once

#include <nlohmann/json.hpp>

#include "study/gates/gate.hpp"

namespace rankfold {

using JsonValue = nlohmann::ordered_json;  // Prints an unknown number as null.

inline JsonValue text_or_null(std::string_view text) { return text.empty() ? JsonValue() : JsonValue(text); }

inline JsonValue json_of(const ConfidenceInterval& interval) {
  return {{"value", interval.value}, {"low", interval.low}, {"high", interval.high}};
}

/// Of a ratio, as a change.
inline JsonValue percent_json(const ConfidenceInterval& ratio) {
  return json_of({100 * (ratio.value - 1), 100 * (ratio.low - 1), 100 * (ratio.high - 1)});
}

/// The keys that every gate's JSON opens with, then `rest`.
inline std::string gate_json(const Gate& gate, const JsonValue& rest) {
  JsonValue checks = JsonValue::array();
  for (const Check& check : gate.checks) {
    checks.push_back({{"name", check.name},
                      {"outcome", name_of(check.outcome)},
                      {"detail", check.detail},
                      {"changes", check.changes}});
  }
  JsonValue whole{
      {"format_version", 1}, {"outcome", gate.outcome_name()}, {"checks", checks}, {"notes", gate.notes}};
  whole.update(rest);
  return whole.dump(2, ' ', false, JsonValue::error_handler_t::replace) + '\n';
}

}  // namespace rankfold
