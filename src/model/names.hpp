#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/symbols.hpp"

/// The conventions of step and operation names in the model and in the merged tables.
namespace rankfold {

constexpr std::string_view total_operation_name = "Total Op Info";
constexpr std::string_view unmarked_step_name = "step";

/// 13 for "step13" and for "13".
std::optional<int64_t> step_number(Text step);
/// Unnumbered steps first, then by number.
bool step_precedes(Text left, Text right);

/// "hcom_allReduce" for "hcom_allReduce__612_0_1".
inline std::string_view kind_of(std::string_view operation_name) {
  return operation_name.substr(0, operation_name.find("__"));
}
bool is_point_to_point(Text operation_name);

/// The decimal hash by which operations name the group with this id.
std::string group_name_of(std::string_view group_id);

}  // namespace rankfold
