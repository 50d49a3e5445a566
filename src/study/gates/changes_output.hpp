#pragma once

#include "study/gates/changes.hpp"
#include "study/gates/document.hpp"
#include "study/gates/gate_json.hpp"

namespace rankfold {

/// The keys main_part, main_cause, parts, causes and moved.
JsonValue changes_json(const Changes& changes);

/// A table that splits the step's change, one of what moved, and the findings' sentences.
void add_changes(Document& document, const Changes& changes, const std::string& heading, size_t base_count,
                 size_t new_count);

}  // namespace rankfold
