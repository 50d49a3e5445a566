#include "study/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/budget.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"
#include "model/training.hpp"
#include "study/device_summary.hpp"
#include "study/open_next.hpp"
#include "study/phase_summary.hpp"
#include "support/text.hpp"
#include "support/workers.hpp"

namespace rankfold {
namespace {

std::string text_in(const SqlRow& row, int column) { return std::string(row.text(column).value_or("")); }

void add_steps(const StoredResult& result, Summary& summary) {
  const std::string steps = result.query_of(views::step);
  std::array<double, 4> sums_us{0, 0, 0, unknown};
  double sample_count = 0;
  result.query(fmt::format("SELECT compute_us, communication_us, idle_us, waiting_us, ranks, step_us FROM "
                           "({}) WHERE step_us NOT NULL ORDER BY step",
                           steps),
               [&](const SqlRow& row) {
                 for (int part = 0; part < 4; ++part)
                   accumulate(sums_us.at(part), row.real_or(part, unknown) * row.real(4));
                 sample_count += row.real(4);
                 summary.steps_us.push_back(row.real(5));
               });
  if (summary.steps_us.empty()) return;
  for (double& sum_us : sums_us) sum_us /= sample_count;
  const auto [compute_us, communication_us, idle_us, traced_us] = sums_us;
  summary.parts = {{"compute", compute_us}, {"communication", communication_us}, {"idle", idle_us}};
  if (!is_known(traced_us)) return;
  const double waiting_us = std::min(traced_us, communication_us);
  summary.parts[1] = {"transfer", communication_us - waiting_us};
  summary.parts.insert(summary.parts.begin() + 2, {"waiting", waiting_us});
}

void add_diagnosis(const StoredResult& result, Summary& summary) {
  summary.slowdown = result.info_number("slowdown");
  summary.replay_error = result.info_number("replay_error");
  result.query("SELECT avg(parallel_efficiency), avg(load_balance) FROM StepEfficiency",
               [&](const SqlRow& row) {
                 summary.parallel_efficiency = row.real_or(0, unknown);
                 summary.load_balance = row.real_or(1, unknown);
               });
  summary.findings = findings_in(result);
  summary.bottlenecks = bottlenecks_in(result);
  result.query("SELECT code, detail, coalesce(matters, 1) FROM Caveat", [&](const SqlRow& row) {
    summary.caveats.push_back({text_in(row, 0), text_in(row, 1), row.integer(2) != 0});
  });
}

ByCause<double> sums_by_cause_us(const StoredResult& result) {
  ByCause<double> sums_us;
  result.query(fmt::format("SELECT cause, sum(time_us) FROM ({}) GROUP BY 1", result.query_of(views::budget)),
               [&](const SqlRow& row) { sums_us[cause_named(text_in(row, 0))] += row.real_or(1, 0); });
  return sums_us;
}

void add_budget(const StoredResult& result, const ByCause<double>& sums_us, Summary& summary) {
  for (size_t cause = 0; cause < cause_names.size() && !summary.steps_us.empty(); ++cause) {
    if (sums_us.values.at(cause) > 0)
      summary.budget.push_back(
          {cause_names.at(cause), sums_us.values.at(cause) / static_cast<double>(summary.steps_us.size())});
  }
  result.query(
      "SELECT kind, call, sum(waited_us) / (SELECT count(*) FROM RankStepTime), group_concat(iif(2 * "
      "waited_us >= most_us, rank_id, NULL)) "
      "FROM (SELECT *, max(waited_us) OVER (PARTITION BY kind, call) AS most_us FROM WaitState) GROUP BY 1, "
      "2 ORDER BY 3 DESC, 1, 2",
      [&](const SqlRow& row) {
        summary.waiting.push_back(
            {text_in(row, 0), text_in(row, 1), row.real(2), RankSet::parse(text_in(row, 3))});
      });
  result.query(
      "SELECT kind, name, time_us FROM (SELECT *, row_number() OVER (PARTITION BY kind ORDER BY time_us "
      "DESC, name) AS place "
      "FROM Hotspot) WHERE place <= 3 AND time_us > 0 ORDER BY kind = 'layer', kind = 'frame', kind, place",
      [&](const SqlRow& row) {
        summary.hotspots.push_back({text_in(row, 0), text_in(row, 1), row.real(2)});
      });
  if (const OwnedText ranks = result.info("hotspot_rank_set")) summary.hotspot_ranks = RankSet::parse(*ranks);
}

void add_gains(const StoredResult& result, Summary& summary) {
  result.query("SELECT kind, name, time_us, gain_us FROM WorkGain ORDER BY gain_us DESC, name",
               [&](const SqlRow& row) {
                 summary.gains.push_back({{text_in(row, 0), text_in(row, 1), row.real(2)}, row.real(3)});
               });
}

void add_critical_path(const StoredResult& result, Summary& summary) {
  const auto sums_by = [&](std::string_view column, RowVisitor visit) {
    result.query(fmt::format("SELECT {}, sum(time_us) / {} FROM CriticalPath GROUP BY 1 ORDER BY 2 DESC, 1",
                             column, std::max<size_t>(1, summary.steps_us.size())),
                 visit);
  };
  sums_by("cause", [&](const SqlRow& row) {
    summary.path_causes.push_back({name_of(cause_named(text_in(row, 0))), row.real(1)});
  });
  sums_by("rank_id",
          [&](const SqlRow& row) { summary.path_ranks.emplace_back(row.integer(0), row.real(1)); });
}

void add_memory(const StoredResult& result, Summary& summary) {
  result.query(
      "SELECT max(peak_resident_bytes), rank_id, host, avg(peak_resident_bytes) FROM RankMemory",
      [&](const SqlRow& row) {
        if (row.is_null(0)) return;
        summary.peak_resident_bytes = row.real(0);
        summary.memory = {fmt::format("The peak is {} on rank {} ({}); the mean of the ranks' peaks is {}.",
                                      readable_size(row.integer(0)), row.integer(1), text_in(row, 2),
                                      readable_size(row.integer(3)))};
      });
}

/// A rank that sleeps or waits for its device uses little of a core too, but is not put off it.
void add_cores(const StoredResult& result, Summary& summary) {
  result.query(
      "SELECT group_concat(rank_id), avg(cpu_s / wall_s), avg(involuntary_switches / wall_s) FROM RankMemory "
      "WHERE cpu_s < 0.8 * wall_s AND involuntary_switches > 20 * wall_s AND 4 * involuntary_switches > "
      "voluntary_switches",
      [&](const SqlRow& row) {
        if (row.is_null(0)) return;
        summary.short_of_cores = fmt::format(
            "On {}, the program got {:.0f} % of a core, and was put off it {:.0f} times a second. Other "
            "processes compete for the cores, which shows as uneven computing and slow transfers. Give each "
            "rank a core of its own.",
            ranks_in_words(RankSet::parse(text_in(row, 0))), 100 * row.real(1), row.real(2));
      });
}

void add_odd_hosts(const StoredResult& result, Summary& summary) {
  constexpr int most_named = 8;
  // /proc/cpuinfo gives the frequency of the moment.
  for (const auto& [value, unit, tolerance] :
       {std::tuple{"cpu_model", "", 0.0},
        {"cores", " cores", 0.0},
        {"CAST(round(memory_bytes / 1073741824.0) AS INTEGER)", " GiB", 0.05},
        {"iif(mhz_source = 'cpuinfo', NULL, CAST(cpu_mhz AS INTEGER))", " MHz", 0.05}}) {
    result.query(
        fmt::format(
            "WITH hosts AS (SELECT host, {0} AS own, row_number() OVER (PARTITION BY {0} ORDER BY host) AS "
            "place FROM HostHardware WHERE own NOT NULL), "
            "most AS (SELECT own AS usual FROM hosts GROUP BY 1 ORDER BY count(*) DESC, 1 DESC LIMIT 1) "
            "SELECT group_concat(iif(place <= {2}, host, NULL), ', '), count(*), own, usual FROM hosts, most "
            "WHERE own != usual AND "
            "(typeof(own) = 'text' OR abs(own - usual) > {1} * usual) GROUP BY own ORDER BY 2 DESC, 1 LIMIT "
            "4",
            value, tolerance, most_named),
        [&, unit = unit](const SqlRow& row) {
          summary.odd_hosts.push_back(fmt::format(
              "{}{}: {}{}, against {} on most hosts.", text_in(row, 0),
              row.integer(1) > most_named ? fmt::format(" and {} more", row.integer(1) - most_named) : "",
              text_in(row, 2), unit, text_in(row, 3)));
        });
  }
}

}  // namespace

double Summary::share_of(const Part& part) const {
  double whole_us = 0;
  for (const Part& each : parts) whole_us += each.time_us;
  return quotient(part.time_us, whole_us);
}

std::vector<Summary::Cause> warnings_in(const StoredResult& result) {
  std::vector<Summary::Cause> warnings;
  result.query(
      "SELECT code, subject, count(*) FROM DataIssue WHERE severity = 'warning' GROUP BY 1, 2 ORDER BY 3 "
      "DESC, 1, 2",
      [&](const SqlRow& row) {
        warnings.push_back({text_in(row, 0), text_in(row, 1), row.integer(2)});
      });
  const double missing = result.info_number("expected_ranks") - result.info_number("found_ranks");
  for (Summary::Cause& warning : warnings) {
    if (warning.code == name_of(IssueCode::missing_rank) && missing > limits::listed_missing_ranks)
      warning.count = static_cast<int64_t>(missing);
  }
  return warnings;
}

std::vector<Summary::Finding> findings_in(const StoredResult& result) {
  std::vector<Summary::Finding> findings;
  result.query(
      "SELECT kind, cost_us, evidence, (SELECT group_concat(rank_id) FROM FindingRank WHERE finding_id = "
      "id), "
      "cause, location, advice, id FROM Finding ORDER BY cost_us DESC, id",
      [&](const SqlRow& row) {
        findings.push_back({text_in(row, 0), row.real(1), text_in(row, 2),
                            row.is_null(3) ? RankSet() : RankSet::parse(text_in(row, 3)), owned(row.text(4)),
                            owned(row.text(5)), owned(row.text(6)), row.integer(7)});
      });
  return findings;
}

std::vector<Summary::Part> training_parts_in(const StoredResult& result) {
  std::map<std::string, double> times_us;
  result.query(
      "SELECT part, avg(time_us) FROM StepPart WHERE step IS NULL OR step IN (SELECT step FROM JobStep WHERE "
      "set_aside IS "
      "NULL) GROUP BY 1",
      [&](const SqlRow& row) { times_us[text_in(row, 0)] = row.real(1); });
  std::vector<Summary::Part> parts;
  for (const std::string_view name : training_part_names) {
    if (const auto own = times_us.find(std::string(name)); own != times_us.end())
      parts.push_back({name, own->second});
  }
  return parts;
}

std::vector<Summary::Bottleneck> bottlenecks_in(const StoredResult& result) {
  std::vector<Summary::Bottleneck> bottlenecks;
  result.query("SELECT cause, location, cost_us, evidence, advice FROM Bottleneck ORDER BY id",
               [&](const SqlRow& row) {
                 bottlenecks.push_back(
                     {text_in(row, 0), owned(row.text(1)), row.real(2), text_in(row, 3), text_in(row, 4)});
               });
  return bottlenecks;
}

Summary summarise_times(const StoredResult& result) {
  Summary summary;
  summary.expected_ranks = result.info_number("expected_ranks");
  summary.found_ranks = result.info_number("found_ranks");
  summary.has_step_markers = result.info("step_markers") != "0";
  summary.inferred_rounds = result.info_number("inferred_rounds");
  summary.unprofiled_step_us = result.info_number("unprofiled_step_us");
  summary.profiler_overhead = result.info_number("profiler_overhead");
  summary.is_diagnosed = result.has_table("Finding");
  summary.warnings = warnings_in(result);
  if (result.is_own()) summary.is_complete = summary.warnings.empty();
  add_steps(result, summary);
  if (summary.is_diagnosed) add_diagnosis(result, summary);
  add_phases(result, summary);
  return summary;
}

std::string timeline_command_for(const std::string& result_path) {
  return fmt::format("rankfold timeline {} -o timeline.json.gz", shell_quoted(result_path));
}

Summary summarise(const StoredResult& result) {
  Summary summary;
  ByCause<double> causes_us;
  // Each of these sorts a row for every rank and step, and a connection serves one thread.
  run_both([&] { summary = summarise_times(result); },
           [&] { causes_us = sums_by_cause_us(StoredResult(result.path())); });
  summary.dumps = summarise_hangs(result);
  if (summary.has_only_dumps()) summary.caveats.clear();
  summary.serving = ServingSummary(result);
  add_memory(result, summary);
  add_cores(result, summary);
  add_devices(result, summary);
  add_odd_hosts(result, summary);
  add_budget(result, causes_us, summary);
  add_critical_path(result, summary);
  add_gains(result, summary);
  summary.training_parts = training_parts_in(result);
  add_roles_and_calls(result, summary);
  summary.traces_to_open = traces_to_open(result, summary);
  result.query("SELECT 1 FROM Excerpt LIMIT 1",
               [&](const SqlRow&) { summary.timeline_command = timeline_command_for(result.path()); });
  return summary;
}

}  // namespace rankfold
