#pragma once

#include "input/file.hpp"
#include "readers/ascend/rows.hpp"

namespace rankfold::ascend {

/// communication.json: operations and transfers, whichever `streams` asks for.
/// Returns the number of operations in the file.
uint64_t read_communication_json(const File& file, StreamSet streams, const RowTarget& target);

/// communication_matrix.json. Returns the number of rows delivered.
uint64_t read_matrix_json(const File& file, const RowTarget& target);

}  // namespace rankfold::ascend
