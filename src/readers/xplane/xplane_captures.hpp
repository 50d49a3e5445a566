#pragma once

#include "readers/format.hpp"

namespace rankfold::xplane {

/// One for each device in the file.
Captures open_devices(const File& file, const ReadOptions& options);

}  // namespace rankfold::xplane
