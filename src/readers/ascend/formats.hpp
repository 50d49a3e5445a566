#pragma once

#include "readers/format.hpp"

namespace rankfold::ascend {

/// The PyTorch and MindSpore profilers, which share a layout.
extern const Format framework_format;
extern const Format msprof_format;
extern const Format msmonitor_format;

}  // namespace rankfold::ascend
