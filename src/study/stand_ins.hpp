#pragma once

#include <string>

#include "input/foreign_database.hpp"
#include "model/table.hpp"

namespace rankfold {

/// Common table expressions, joined by commas, under which any merged database has every table and column
/// of the schema: msprof-analyze's, one of fewer modes, or one that a viewer has altered.
/// `ignored` counts as absent.
std::string stand_ins_for(ForeignDatabase& database, const Table* ignored = nullptr);

}  // namespace rankfold
