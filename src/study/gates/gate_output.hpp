#pragma once

#include "study/gates/comparison.hpp"
#include "study/gates/document.hpp"
#include "study/gates/scaling.hpp"

namespace rankfold {

/// A gate's result in each of its forms.
struct GateOutput {
  Gate gate;
  Document document;
  std::string json;
};

GateOutput describe(const Comparison& comparison);
GateOutput describe(const Study& study);
GateOutput describe_refusal(const std::exception& refusal);

/// One line for each scale and part of the step, with a value for each repeat.
std::string extrap_lines(const Curve& curve);

}  // namespace rankfold
