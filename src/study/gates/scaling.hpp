#pragma once

#include "study/gates/repeats.hpp"
#include "study/gates/scaling_model.hpp"

namespace rankfold {

/// The POP factors. With u a rank's computing time and T the step:
struct Factors {
  double parallel_efficiency = unknown;       // mean(u) / T
  double load_balance = unknown;              // mean(u) / max(u)
  double communication_efficiency = unknown;  // max(u) / T, the product of the next two
  double serialisation_efficiency = unknown;
  double transfer_efficiency = unknown;
  double computation_scalability = unknown;
};

struct FactorField {
  std::string_view name;
  double Factors::*member;
};
constexpr std::array<FactorField, 6> factor_fields{
    {{"parallel_efficiency", &Factors::parallel_efficiency},
     {"load_balance", &Factors::load_balance},
     {"communication_efficiency", &Factors::communication_efficiency},
     {"serialisation_efficiency", &Factors::serialisation_efficiency},
     {"transfer_efficiency", &Factors::transfer_efficiency},
     {"computation_scalability", &Factors::computation_scalability}}};

struct ScalePoint {
  std::string name;  // The rank count, or the label's value.
  double scale = 0;
  int32_t world_size = 0;
  std::string rank_set;  // Those measured.
  Estimate log_step_us;
  double speedup = unknown;
  ConfidenceInterval efficiency;
  Factors factors;
  std::string_view main_loss;  // The factor that fell most from the first scale, if efficiency did.
  Repeats repeats;
};

struct ScalingOptions {
  GateOptions gate;
  ScalingKind kind = ScalingKind::strong;
  std::string label;  // Empty: runs are grouped by rank count.
  std::optional<double> least_efficiency;
  std::vector<double> projected_scales;  // Empty: twice and four times the largest.
};

/// It points into the runs that it was made from.
struct Study {
  ScalingKind kind = ScalingKind::strong;
  std::string label;
  StepMeasure step_measure = StepMeasure::wall_time;
  std::vector<ScalePoint> points;  // By rising scale.
  ScalingModel model;
  std::optional<double> least_efficiency;
  std::vector<ScalePoint> baseline;
  Gate gate;

  /// "32 ranks" or "threads=8".
  [[nodiscard]] std::string place_of(const ScalePoint& point) const {
    return label.empty() ? point.name + " ranks" : label + "=" + point.name;
  }
  [[nodiscard]] std::string unit() const { return label.empty() ? "ranks" : label; }
};

inline std::string_view name_of(ScalingKind kind) { return kind == ScalingKind::strong ? "strong" : "weak"; }

/// Both throw NotComparable.
Study study_scaling(const Runs& runs, const ScalingOptions& options);
void gate_against(Study& study, const Study& baseline, const GateOptions& options);

}  // namespace rankfold
