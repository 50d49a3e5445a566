#include "study/serving_summary.hpp"

#include <fmt/format.h>

#include "model/replicas.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view statistics =
    "steps, median_us, p90_us, p99_us, requests, tokens, tokens_per_s, graph_share";
constexpr std::string_view steps_layout = "{:<9} {:>7} {:>9} {:>9} {:>9} {:>9} {:>9}";

ServingSummary::Steps steps_in(const SqlRow& row) {
  const auto number = [&](int column) { return row.real_or(column, unknown); };
  return {row.integer(0), number(1), number(2), number(3), number(4), number(5), number(6), number(7)};
}

std::string heading_for(std::string_view first) {
  return fmt::format(steps_layout, first, "steps", "median", "90 %", "99 %", "tokens/s", "in graph");
}

std::string row_for(std::string_view first, const ServingSummary::Steps& steps) {
  return fmt::format(steps_layout, printable(first), steps.count, readable_time(steps.median_us),
                     readable_time(steps.p90_us), readable_time(steps.p99_us),
                     is_known(steps.tokens_per_s) ? fmt::format("{:.0f}", steps.tokens_per_s) : "-",
                     fmt::format("{:.0f} %", 100 * steps.graph_share));
}

}  // namespace

ServingSummary::ServingSummary(const StoredResult& result) : engine(result.info("engine").value_or("")) {
  if (engine.empty()) return;
  replica_count = Replicas::parse(result.info("replicas").value_or("")).count();
  result.query(fmt::format("SELECT {}, phase FROM ServingPhase", statistics), [&](const SqlRow& row) {
    phases.push_back({std::string(row.text(8).value_or("")), steps_in(row)});
  });
  result.query("SELECT phase, cause, time_us, path_us FROM PhaseBudget ORDER BY 3 DESC, 2", [&](const SqlRow&
                                                                                                    row) {
    for (Phase& phase : phases) {
      if (phase.name == row.text(0))
        phase.causes.push_back({std::string(row.text(1).value_or("")), row.real(2), row.real_or(3, unknown)});
    }
  });
  result.query(fmt::format("SELECT {} FROM DecodeBatch ORDER BY requests", statistics),
               [&](const SqlRow& row) { decodes.push_back(steps_in(row)); });
  result.query("SELECT name = 'no_requests', time_us FROM Phase",
               [&](const SqlRow& row) { (row.integer(0) != 0 ? idling_us : busy_us) += row.real(1); });
  double hold_us = 0;  // Since the last step that decoded.
  result.query("SELECT held_us, decoded_requests IS NOT 0 FROM ServedStep ORDER BY step",
               [&](const SqlRow& row) {
                 hold_count += hold_us == 0 && row.real(0) > 0 ? 1 : 0;
                 held_us += row.real(0);
                 hold_us += row.real(0);
                 longest_hold_us = std::max(longest_hold_us, hold_us);
                 if (row.integer(1) != 0 || row.real(0) == 0) hold_us = 0;
               });
}

std::vector<std::string> ServingSummary::lines() const {
  std::vector<std::string> all{
      fmt::format("{}{}, at work for {}{}.", engine == "generate" ? "A model that generates" : engine,
                  replica_count > 1 ? " in " + counted(replica_count, "replica") : "",
                  readable_time(busy_us / replica_count),
                  idling_us >= 0.005 * busy_us
                      ? fmt::format(" and without requests for {}", readable_time(idling_us / replica_count))
                      : "")};
  if (held_us > 0)
    all.push_back(fmt::format(
        "Prefills hold running decodes up for {:.0f} % of that work: {}, for {} on average and {} at most.",
        100 * held_us / busy_us, counted(hold_count, "time"),
        readable_time(held_us / static_cast<double>(hold_count)), readable_time(longest_hold_us)));
  return all;
}

std::vector<std::string> ServingSummary::phase_table() const {
  std::vector<std::string> rows{heading_for("")};
  for (const Phase& phase : phases) rows.push_back(row_for(phase.name, phase.steps));
  return rows;
}

std::vector<std::string> ServingSummary::decode_table() const {
  constexpr size_t most_rows = 5;
  if (decodes.size() < 2) return {};
  std::vector<std::string> rows{heading_for("requests")};
  const size_t count = std::min(most_rows, decodes.size());
  for (size_t index = 0; index < count; ++index) {
    const Steps& own = decodes[index * (decodes.size() - 1) / (count - 1)];
    rows.push_back(row_for(fmt::format("{:.0f}", own.requests), own));
  }
  return rows;
}

std::vector<std::string> ServingSummary::cause_lines(double Cause::*time_us) const {
  std::vector<std::string> all;
  for (Phase phase : phases) {
    sort_by(phase.causes, [&](auto& own) { return -(own.*time_us); });
    double whole_us = 0;
    for (const Cause& cause : phase.causes) whole_us += cause.*time_us;
    std::vector<std::string> shares;
    for (const Cause& cause : phase.causes) {
      if (cause.*time_us >= 0.005 * whole_us)
        shares.push_back(fmt::format("{} {:.0f} %", cause.name, 100 * cause.*time_us / whole_us));
    }
    if (!shares.empty()) all.push_back(fmt::format("{}: {}", phase.name, join(shares, ", ")));
  }
  return all;
}

}  // namespace rankfold
