#include <fmt/core.h>

#include "study/gates/gate_json.hpp"
#include "study/gates/gate_output.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

JsonValue side_json(const Repeats& side) {
  JsonValue runs = JsonValue::array();
  for (const RunTimes& times : side.runs) {
    runs.push_back({{"path", times.run->path},
                    {"run_id", times.run->run_id},
                    {"warmup_steps", times.warmup_steps},
                    {"steps", times.steps_us.size()},
                    {"step_us", times.step_us}});
  }
  return {{"step_us", side.mean_of(&RunTimes::step_us)}, {"runs", runs}};
}

JsonValue changes_json(const std::vector<Comparison::Change>& changes) {
  JsonValue list = JsonValue::array();
  for (const auto& [kind, name, base_us, new_us, evidence] : changes) {
    list.push_back({{"kind", kind},
                    {"name", name},
                    {"base_us", base_us},
                    {"new_us", new_us},
                    {"change_us", new_us - base_us}});
    if (!evidence.empty()) list.back()["evidence"] = evidence;
  }
  return list;
}

}  // namespace

GateOutput describe(const Comparison& comparison) {
  const double step_us = comparison.base_runs.mean_of(&RunTimes::step_us);
  const auto row_of = [&](std::string name, double base_us, double new_us) {
    return Document::Row{std::move(name), readable_time(base_us), readable_time(new_us),
                         (new_us < base_us ? "-" : "+") + readable_time(std::abs(new_us - base_us)),
                         fmt::format("{:+.1f} %", 100 * (new_us - base_us) / step_us)};
  };
  Document document("Comparison", comparison.gate);
  std::vector<Document::Row> rows{
      {"Each step", "Base, " + counted(comparison.base_runs.runs.size(), "run"),
       "New, " + counted(comparison.new_runs.runs.size(), "run"), "Change", "Of the step"},
      row_of("step time", step_us, comparison.new_runs.mean_of(&RunTimes::step_us))};
  for (const auto& [kind, name, base_us, new_us, evidence] : comparison.parts)
    rows.push_back(row_of(name, base_us, new_us));
  document.add_table(rows);
  rows = {{"What moved", "Base", "New", "Change", "Of the step"}};
  for (const auto& [kind, name, base_us, new_us, evidence] : comparison.movers) {
    rows.push_back(row_of(fmt::format("{} {}", kind, name), base_us, new_us));
  }
  if (rows.size() > 1) document.add_table(rows);
  for (const Comparison::Change& mover : comparison.movers) {
    if (!mover.evidence.empty()) document.add(mover.evidence);
  }

  const ConfidenceInterval& ratio = comparison.ratio;
  const JsonValue details{
      {"tolerance_percent", comparison.tolerance_percent},
      {"change_percent", json_of({100 * (ratio.value - 1), 100 * (ratio.low - 1), 100 * (ratio.high - 1)})},
      {"main_part", text_or_null(comparison.main_part)},
      {"base", side_json(comparison.base_runs)},
      {"new", side_json(comparison.new_runs)},
      {"parts", changes_json(comparison.parts)},
      {"moved", changes_json(comparison.movers)}};
  return {comparison.gate, document, gate_json(comparison.gate, details)};
}

GateOutput describe(const NotComparable& refusal) {
  const Gate gate{.checks = {{"comparable runs", Outcome::not_comparable, refusal.what()}}};
  return {gate, Document("Runs", gate), gate_json(gate, JsonValue::object())};
}

}  // namespace rankfold
