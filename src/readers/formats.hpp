#pragma once

#include "readers/format.hpp"

namespace rankfold {

namespace ascend {
/// The PyTorch and MindSpore profilers, which share a layout.
extern const Format framework_format;
extern const Format msprof_format;
extern const Format msmonitor_format;
}  // namespace ascend

extern const Format kineto_format;
extern const Format nsys_format;
extern const Format rocpd_format;
extern const Format omniperf_format;
extern const Format starpu_format;
extern const Format vtune_format;
extern const Format itac_format;
extern const Format probe_format;

}  // namespace rankfold
