#pragma once

#include "input/json.hpp"
#include "model/profile.hpp"

/// The JSON entries in which a framework describes its job.
namespace rankfold::ascend {

bool is_metadata_key(std::string_view key);

/// Adds `distributed_args`, `parallel_group_info` or `pp_info` to what the profile knows already.
/// An entry that throws InputError adds nothing.
void read_metadata_entry(std::string_view key, Json& value, RankProfile& profile);

}  // namespace rankfold::ascend
