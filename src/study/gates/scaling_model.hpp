#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "study/gates/estimate.hpp"

namespace rankfold {

enum class ScalingKind : uint8_t { strong, weak };

struct Observation {
  double scale;
  double step_us;
};

struct ScalingModel {
  struct Projection {
    double scale;
    ConfidenceInterval step_us;
  };

  double serial_fraction = unknown;   // Amdahl's, of the time at scale 1.
  std::string formula;                // Of the step in microseconds. Empty if `refusal` is not.
  double validation_error = unknown;  // Relative, in predicting a scale that was left out.
  std::vector<Projection> projections;
  std::string refusal;
};

/// Chooses among sums of terms p^a log2(p)^b by leaving out one scale at a time. A projection's interval
/// spans those of all the models that the data cannot tell from the chosen one.
ScalingModel fit_scaling(const std::vector<Observation>& runs, ScalingKind kind,
                         const std::vector<double>& projected_scales);

}  // namespace rankfold
