#pragma once

#include "readers/ascend/timeline_tables.hpp"

namespace rankfold::ascend {

/// The operations that communication marks describe, by start. None if the database has COMMUNICATION_OP.
std::vector<MarkedMessage> marked_messages(TimelineTables& tables);

}  // namespace rankfold::ascend
