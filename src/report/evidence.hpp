#pragma once

#include "study/stored_result.hpp"

namespace rankfold {

/// What a page shows of its own run and not of a baseline: timelines, hotspots, bandwidths and the modes'
/// tables.
std::string evidence_json(const StoredResult& result);

}  // namespace rankfold
