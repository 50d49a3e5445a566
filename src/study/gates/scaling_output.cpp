#include <fmt/core.h>

#include "study/gates/gate_json.hpp"
#include "study/gates/gate_output.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

JsonValue points_json(const std::vector<ScalePoint>& points) {
  JsonValue list = JsonValue::array();
  for (const ScalePoint& point : points) {
    JsonValue runs_us = JsonValue::array();
    for (const RunTimes& run : point.repeats.runs) runs_us.push_back(run.step_us);
    JsonValue factors;
    for (const auto& [name, member] : factor_fields) factors[std::string(name)] = point.factors.*member;
    list.push_back({{"name", point.name},
                    {"scale", point.scale},
                    {"ranks", point.world_size},
                    {"runs_step_us", runs_us},
                    {"step_us", json_of(ConfidenceInterval::of_logarithm(point.log_step_us))},
                    {"speedup", point.speedup},
                    {"efficiency", json_of(point.efficiency)},
                    {"factors", factors},
                    {"main_loss", text_or_null(point.main_loss)}});
  }
  return list;
}

JsonValue model_json(const ScalingModel& model) {
  JsonValue projections = JsonValue::array();
  for (const auto& [scale, step_us] : model.projections)
    projections.push_back({{"scale", scale}, {"step_us", json_of(step_us)}});
  return {{"serial_fraction", model.serial_fraction},
          {"step_us_formula", text_or_null(model.formula)},
          {"validation_error", model.validation_error},
          {"projections", projections},
          {"declined", text_or_null(model.refusal)}};
}

void add_model(Document& document, const Study& study) {
  const ScalingModel& model = study.model;
  std::string sentences =
      is_known(model.serial_fraction)
          ? fmt::format("Amdahl's serial fraction is {:.3g} %. ", 100 * model.serial_fraction)
          : "";
  if (!model.refusal.empty())
    return document.add(fmt::format("{}No projection: {}.", sentences, model.refusal));
  document.add(fmt::format("{}A step takes {} us at scale p, to within {} where a scale is left out.",
                           sentences, model.formula, percent_text(model.validation_error)));
  std::vector<Document::Row> rows{{"Projected " + study.unit(), "Step", "From", "To"}};
  for (const auto& [scale, step_us] : model.projections) {
    rows.push_back({fmt::format("{}", scale), readable_time(step_us.value), readable_time(step_us.low),
                    readable_time(step_us.high)});
  }
  document.add_table(rows);
}

}  // namespace

GateOutput describe(const Study& study) {
  Document document(study.kind == ScalingKind::strong ? "Strong scaling" : "Weak scaling", study.gate);
  std::vector<Document::Row> rows{{study.unit(), "Runs", "Step", "Speed-up", "Efficiency", "Parallel",
                                   "Balance", "Comm.", "Serial.", "Transfer", "Comput.", "Main loss"}};
  for (const ScalePoint& point : study.points) {
    Document::Row row{point.name, std::to_string(point.repeats.runs.size()),
                      readable_time(std::exp(point.log_step_us.mean)), fmt::format("{:.2f}", point.speedup),
                      percent_text(point.efficiency.value)};
    for (const FactorField& field : factor_fields) row.push_back(percent_text(point.factors.*field.member));
    row.push_back(point.main_loss.empty() ? "-" : as_words(point.main_loss));
    rows.push_back(std::move(row));
  }
  document.add_table(rows);
  add_model(document, study);
  const JsonValue details{{"kind", name_of(study.kind)},
                          {"scale_unit", study.unit()},
                          {"min_efficiency", study.least_efficiency.value_or(unknown)},
                          {"scales", points_json(study.points)},
                          {"model", model_json(study.model)},
                          {"baseline_scales", points_json(study.baseline)}};
  return {study.gate, document, gate_json(study.gate, details)};
}

std::string extrap_lines(const Study& study) {
  std::string lines;
  for (const ScalePoint& point : study.points) {
    std::map<std::string, std::vector<double>> seconds;
    for (const RunTimes& run : point.repeats.runs) {
      seconds["step"].push_back(run.step_us / 1e6);
      seconds["step->compute"].push_back(run.parts_us[compute_part] / 1e6);
      seconds["step->communication"].push_back((run.parts_us[transfer_part] + run.parts_us[waiting_part]) /
                                               1e6);
      if (point.repeats.has_waits())
        seconds["step->communication->waiting"].push_back(run.parts_us[waiting_part] / 1e6);
      seconds["step->idle"].push_back(run.parts_us[idle_part] / 1e6);
    }
    for (const auto& [callpath, values] : seconds) {
      lines += JsonValue{
          {"params", {{"p", point.scale}}},
          {"callpath", callpath},
          {"metric", "time"},
          {"value",
           values}}.dump();
      lines += '\n';
    }
  }
  return lines;
}

}  // namespace rankfold
