#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/rank_set.hpp"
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

/// The decimal hash by which operations name the group with this id.
std::string group_name_of(std::string_view group_id);

/// The end of a group's name, which its operations' names repeat.
inline std::string_view group_tag_of(std::string_view group_name) {
  return group_name.substr(group_name.size() < 3 ? 0 : group_name.size() - 3);
}

/// "rank 2", "ranks 9 and 14", "ranks 0-7,64".
std::string ranks_in_words(const RankSet& ranks);

/// "the expert group" for the role EXPERT_MODEL_PARALLEL_GROUP; "group 12" where the role says nothing.
std::string group_words(std::string_view role, std::string_view name);

}  // namespace rankfold
