#include "study/gates/run_sample.hpp"

#include <fmt/core.h>

#include "study/summary.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

void sample_steps(const StoredResult& result, RunSample& run) {
  std::map<int64_t, RunSample::Step> steps;
  // Beside marked steps, a row without a number is work outside them.
  const std::string_view wanted = run.has_step_markers ? "WHERE step NOT NULL" : "";
  result.query(
      fmt::format(
          "SELECT step, rank_id, compute_us, communication_us, waiting_us, idle_us, step_us FROM ({}) {}",
          result.query_of(views::rank_step), wanted),
      [&](const SqlRow& row) {
        if (!(row.real_or(6, unknown) > 0)) return;
        run.has_waits = run.has_waits || !row.is_null(4);
        steps[row.integer(0)].ranks.push_back(
            {static_cast<Rank>(row.integer(1)),
             {row.real(2), row.real(3) - row.real(4), row.real(4), row.real(5)}});
      });
  result.query(fmt::format("SELECT step, transfer_efficiency FROM StepEfficiency {}", wanted),
               [&](const SqlRow& row) {
                 if (steps.contains(row.integer(0)))
                   steps[row.integer(0)].transfer_efficiency = row.real_or(1, unknown);
               });
  for (auto& [number, step] : steps) run.steps.push_back(std::move(step));
}

/// Groups go by role and members, since their names change with each launch.
void sample_communication(const StoredResult& result, RunSample& run) {
  constexpr size_t most_ranges = 4;
  std::map<OwnedText, std::string> members;
  result.query("SELECT group_name, trim(rank_set, '(,)') FROM CommunicationGroupMapping",
               [&](const SqlRow& row) {
                 if (row.text(1) > "")
                   members[owned(row.text(0))] = RankSet::parse(row.text(1).value_or("")).ranges(most_ranges);
               });
  const double step_count = std::max(1.0, static_cast<double>(run.steps.size()));
  const double rank_count = result.info_number("found_ranks");
  result.query(
      "SELECT group_name, coalesce(nullif(role, ''), 'group'), kind, ranks, calls, elapsed_us FROM "
      "OperationTotal",
      [&](const SqlRow& row) {
        const std::string_view role = row.text(1).value_or("");
        const double elapsed_us = row.real(5) / step_count;
        run.costs["group"][fmt::format("{} [{}]", role, members[owned(row.text(0))])] +=
            quotient(elapsed_us, row.real(3));
        run.costs["operation"][fmt::format("{} in {}", row.text(2).value_or("NULL"), role)] +=
            elapsed_us / rank_count;
        accumulate(run.calls_per_rank, row.real(4) / rank_count);
      });
}

void sample_findings(const StoredResult& result, RunSample& run) {
  if (!result.has_table("Finding")) return;
  RunSample::Costs& costs = run.costs["finding"];
  for (const Summary::Finding& finding : findings_in(result)) {
    const std::string name = finding.ranks.empty()
                                 ? finding.kind
                                 : fmt::format("{} on [{}]", finding.kind, finding.ranks.ranges(8));
    costs[name] += finding.cost_us;
    run.evidence[name] = finding.evidence;
  }
}

void sample_operators(const StoredResult& result, RunSample& run) {
  if (!result.has_table("ComputeOpAllRankStats")) return;
  RunSample::Costs& costs = run.costs["operator"];
  // The mode may have covered some ranks or one step only.
  const std::string selection = result.info("selection.compute_op_sum").value_or("all");
  const double step_count =
      selection.ends_with("all") ? std::max(1.0, static_cast<double>(run.steps.size())) : 1;
  result.query(
      "SELECT OpType, sum(SumNs) / 1e3 / (SELECT count(DISTINCT Rank) FROM ComputeOpPerRankStatsByOpType) "
      "FROM ComputeOpAllRankStats GROUP BY 1",
      [&](const SqlRow& row) {
        costs[std::string(row.text(0).value_or("NULL"))] = row.real(1) / step_count;
      });
}

}  // namespace

RunSample sample_of(const StoredResult& result) {
  RunSample run{.path = result.path(),
                .run_id = result.run_id(),
                .input_id = result.info("provenance.input_fingerprint").value_or(result.run_id()) +
                            result.info("step_id").value_or(""),
                .labels = result.labels(),
                .profiler = result.info("profiler"),
                .step_measure = result.step_measure(),
                .has_step_markers = result.info("step_markers") != "0"};
  try {
    run.expected_ranks = RankSet::parse(result.info("expected_rank_set").value_or(""));
    run.world_size = static_cast<int32_t>(
        parse_integer(result.info("world_size").value_or("")).value_or(run.expected_ranks.back() + 1));
    for (const auto& [code, subject, count] : warnings_in(result))
      run.gaps.push_back(fmt::format("{} x {} ({})", count, code, subject));
    sample_steps(result, run);
    sample_communication(result, run);
    sample_findings(result, run);
    sample_operators(result, run);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", printable(run.path), error.what()));
  }
  return run;
}

}  // namespace rankfold
