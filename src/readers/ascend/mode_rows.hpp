#pragma once

#include "readers/ascend/timeline_tables.hpp"

/// A profiler database's rows for the summary modes. Each function delivers those of its streams that are
/// asked for.
namespace rankfold::ascend {

/// Kernels, messages, calls, marks and steps.
void deliver_event_rows(TimelineTables& tables);
/// Tasks with their operators, counters, modules and FLOPs. `core_mhz` is the device's cores times their
/// clock.
void deliver_task_rows(TimelineTables& tables, double core_mhz);

}  // namespace rankfold::ascend
