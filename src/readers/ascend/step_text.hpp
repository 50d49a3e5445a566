#pragma once

#include "input/file.hpp"
#include "readers/ascend/rows.hpp"

/// Step times from text. Both return the number of rows delivered.
namespace rankfold::ascend {

/// step_trace_time.csv
uint64_t read_step_csv(const File& file, const RowTarget& target);

/// msprof's timeline, in one file or in slices, which gives one row for the whole capture.
uint64_t read_timeline_json(const std::vector<File>& slices, const RowTarget& target);

}  // namespace rankfold::ascend
