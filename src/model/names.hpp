#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/symbols.hpp"

/// The conventions of step and operation names in the model and in the merged tables.
namespace rankfold {

constexpr std::string_view total_operation_name = "Total Op Info";
constexpr std::string_view unmarked_step_name = "step";
/// Of work that was launched before, between or after the marked steps.
constexpr std::string_view outside_steps_name = "outside";

/// 13 for "step13" and for "13".
std::optional<int64_t> step_number(Text step);
/// Unnumbered steps first, then by number.
bool step_precedes(Text left, Text right);

/// "hcom_allReduce" for "hcom_allReduce__612_0_1".
inline std::string_view kind_of(std::string_view operation_name) {
  return operation_name.substr(0, operation_name.find("__"));
}
/// Neither, for a collective. Waiting for an MPI request counts as receiving.
struct Direction {
  bool sends = false;
  bool receives = false;
};
Direction direction_of(std::string_view kind);
inline bool is_point_to_point(Text operation_name) {
  const Direction direction = direction_of(operation_name.value_or(""));
  return direction.sends || direction.receives;
}

/// The decimal hash by which operations name the group with this id.
std::string group_name_of(std::string_view group_id);

/// The end of a group's name, which its operations' names repeat.
inline std::string_view group_tag_of(std::string_view group_name) {
  return group_name.substr(group_name.size() < 3 ? 0 : group_name.size() - 3);
}

}  // namespace rankfold
