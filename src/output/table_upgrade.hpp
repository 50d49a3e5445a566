#pragma once

#include "model/table.hpp"
#include "support/sqlite.hpp"

namespace rankfold {

/// Appends the declared columns that a stored table lacks. Its rows have NULL in them.
void add_missing_columns(const SqlConnection& database, const Table& table);

}  // namespace rankfold
