#pragma once

#include "input/database_recovery.hpp"
#include "readers/format.hpp"

namespace rankfold::ascend {

/// Reads whichever timeline streams the request asks for from a profiler database. A damaged table costs its
/// own streams.
void read_timeline_rows(const DatabaseFiles& files, const ReadRequest& request);

/// The table behind a timeline stream, and the profiler's option that records it.
Lack lack_of(Stream stream);

}  // namespace rankfold::ascend
