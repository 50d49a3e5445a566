#pragma once

#include "support/sqlite.hpp"

namespace rankfold {

/// Adds to each `slow_compute` finding its slower operators and any drop in frequency. It works on the
/// finished tables, since the diagnosis and the statistics may come from different runs, in either order.
void detail_findings(const SqlConnection& database);

}  // namespace rankfold
