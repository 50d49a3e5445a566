#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "input/database_recovery.hpp"
#include "input/folder.hpp"
#include "model/rank_set.hpp"
#include "readers/capture_parts.hpp"

/// What the names of Ascend files and folders mean.
namespace rankfold::ascend {

/// "a.db" for "a.db-wal" and "a.db-journal"; any other name as it is.
std::string_view without_companion_suffix(std::string_view name);
/// 3 for "device_3".
std::optional<int32_t> device_of_folder(std::string_view name);
/// From the timestamp in a capture's name. Only the order of such values, and their distance, matter.
std::optional<int64_t> capture_time_ms(std::string_view name);

/// "info.json.3".
bool is_device_info(std::string_view name);

}  // namespace rankfold::ascend
