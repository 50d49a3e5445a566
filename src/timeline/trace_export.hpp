#pragma once

#include "timeline/selection.hpp"

namespace rankfold::timeline {

struct Exported {
  std::vector<Rank> ranks;
  uint64_t slice_count = 0;
  uint64_t arrow_count = 0;
  std::vector<std::string> warnings;
};

/// Reads the selected ranks' profiles again, one at a time, and writes them as one Chrome trace on one clock.
/// A rank that cannot be read costs a warning. Throws if none can.
Exported export_trace(const StoredResult& result, const Selection& selection, const std::string& path);

}  // namespace rankfold::timeline
