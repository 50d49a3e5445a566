#pragma once

#include "study/summary.hpp"

namespace rankfold {

/// Adds which device has the least room, whose memory grows, and how fast the matrix products run.
void add_devices(const StoredResult& result, Summary& summary);

}  // namespace rankfold
