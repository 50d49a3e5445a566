#pragma once

#include <map>
#include <string>

#include "model/rank_set.hpp"
#include "support/sqlite.hpp"
#include "support/workers.hpp"

/// The two large JSON files. Both nest a group's ranks, the step and `operation@group`.
namespace rankfold {

/// For each group name, the top-level key that it stands under.
using GroupKeys = std::map<std::string, std::string>;

void write_communication_json(const std::string& database_path, const RankSet& ranks, const GroupKeys& keys,
                              const Workers& workers, const std::string& path);
void write_matrix_json(const std::string& database_path, const GroupKeys& keys, const Workers& workers,
                       const std::string& path);

}  // namespace rankfold
