#pragma once

#include "study/gates/scaling.hpp"

namespace rankfold {

/// Adds the study's checks, of its least efficiency and against `baseline` if there is one, and its headline.
/// The baseline must outlive the study. Throws NotComparable.
void gate_study(Study& study, const Study* baseline, const GateOptions& options);

}  // namespace rankfold
