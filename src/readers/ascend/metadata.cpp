#include "readers/ascend/metadata.hpp"

#include <fmt/format.h>

#include "model/limits.hpp"
#include "model/names.hpp"
#include "readers/ascend/naming.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

constexpr std::string_view arguments_key = "distributed_args";
constexpr std::string_view groups_key = "parallel_group_info";
constexpr std::string_view schedule_key = "pp_info";

using Sizes = std::map<std::string, std::optional<int64_t>, std::less<>>;

/// None unless the sizes are all plausible and multiply up to the world size.
std::optional<Layout> layout_from(const Sizes& sizes, std::optional<int32_t> world_size) {
  int64_t product = 1;
  int stated = 0;
  const auto take = [&](std::string_view key) {
    const auto entry = sizes.find(key);
    if (entry == sizes.end()) return 1;
    ++stated;
    const int64_t size = entry->second.value_or(0);
    const bool is_plausible = size > 0 && size <= limits::world_size && product * size <= limits::world_size;
    product = is_plausible ? product * size : 0;
    return is_plausible ? static_cast<int32_t>(size) : 1;
  };
  Layout layout{take("tensor_model_parallel_size"), take("context_parallel_size"), take("data_parallel_size"),
                take("pipeline_model_parallel_size")};
  if (stated == 0 || product == 0) return std::nullopt;
  if (world_size && !sizes.contains("data_parallel_size")) layout.data = *world_size / layout.world_size();
  return layout.world_size() == world_size.value_or(layout.world_size()) ? std::optional(layout)
                                                                         : std::nullopt;
}

void read_arguments(Json& arguments, RankProfile& profile) {
  std::vector<std::string> members;
  Sizes sizes;
  arguments.for_each_field([&](std::string_view key, Json& value) {
    if (equal_ignoring_case(key, "rank")) return;
    const std::string_view source = value.source();
    members.push_back(fmt::format("{}: {}", json_quoted(key), source));
    if (source != "null")
      sizes[lower_case(key)] = parse_integer(between(source, "\"", "\"").value_or(source));
  });
  const auto world_size = as_world_size(sizes["world_size"].value_or(0));
  if (profile.launch_arguments_json || members.empty()) return;
  profile.launch_arguments_json = checked_name("{" + join(members, ", ") + "}");
  if (world_size) profile.world_size = world_size;
  profile.layout = layout_from(sizes, profile.world_size);
  if (profile.layout) profile.world_size = profile.layout->world_size();
}

void read_groups(Json& entries, RankProfile& profile) {
  Groups groups;
  entries.for_each_field([&](std::string_view id, Json& entry) {
    if (!entry.is_object()) return;
    Group group{.id = checked_name(id)};
    entry.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "group_name")) group.role = checked_name(value.text());
      if (equal_ignoring_case(key, "global_ranks")) group.members = read_members(value);
    });
    groups.emplace(group_name_of(id), std::move(group));
  });
  profile.groups.merge(groups);
}

void read_schedule(Json& schedule, RankProfile& profile) {
  bool is_dual_pipe = false;
  std::optional<int64_t> microbatches;
  if (!schedule.is_object()) return;
  schedule.for_each_field([&](std::string_view key, Json& value) {
    if (equal_ignoring_case(key, "pp_type")) is_dual_pipe = equal_ignoring_case(value.text(), "dualpipev");
    if (equal_ignoring_case(key, "microbatch_num")) microbatches = value.integer();
  });
  if (is_dual_pipe) profile.dual_pipe_microbatches = microbatches;
}

}  // namespace

bool is_metadata_key(std::string_view key) {
  return equal_ignoring_case(key, arguments_key) || equal_ignoring_case(key, groups_key) ||
         equal_ignoring_case(key, schedule_key);
}

void read_metadata_entry(std::string_view key, Json& value, RankProfile& profile) {
  if (equal_ignoring_case(key, schedule_key)) return read_schedule(value, profile);
  equal_ignoring_case(key, arguments_key) ? read_arguments(value, profile) : read_groups(value, profile);
}

}  // namespace rankfold::ascend
