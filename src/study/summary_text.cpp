#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/budget.hpp"
#include "model/names.hpp"
#include "study/phase_summary.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr double least_shown_share = 0.005;  // Of a step.
constexpr size_t most_shown = 5;

/// A heading and its paragraphs, wrapped to a terminal's width.
class Screen {
 public:
  void add(std::string_view heading, const std::vector<std::string>& paragraphs) {
    constexpr size_t width = 110;
    for (const std::string& paragraph : paragraphs) {
      std::string line = fmt::format("{:<11}", std::exchange(heading, ""));
      const size_t margin = line.size();
      const std::string shown = printable(paragraph);
      for (const std::string_view word : split(shown, ' ')) {
        if (line.size() > margin && line.size() + word.size() >= width)
          text += std::exchange(line, std::string(margin + 3, ' ')) + '\n';
        line.append(" ").append(word);
      }
      text += line + '\n';
    }
  }

  void add_table(std::string_view heading, const std::vector<std::string>& rows) {
    for (const std::string& row : rows) text += fmt::format("{:<11} {}\n", std::exchange(heading, ""), row);
  }

  std::string text;
};

std::string completeness_of(const Summary& summary) {
  constexpr size_t most_causes = 4;
  std::vector<std::string> causes;
  for (const Summary::Cause& cause : summary.warnings) {
    if (causes.size() == most_causes) {
      causes.emplace_back("more in DataIssue");
      break;
    }
    causes.push_back(fmt::format("{} x {} ({})", cause.count, cause.code, cause.subject));
  }
  return fmt::format("{} of {} ranks, {}", summary.found_ranks, summary.expected_ranks,
                     !summary.is_complete ? "merged by msprof-analyze, which records no faults"
                     : causes.empty()     ? "complete"
                                          : "incomplete: " + join(causes, ", "));
}

std::string step_time_of(const Summary& summary) {
  const std::vector<double>& steps_us = summary.steps_us;
  if (steps_us.empty()) return "unknown";
  if (!summary.has_step_markers)
    return readable_time(steps_us.front()) +
           (phase_lines(summary).empty() ? " for the whole capture, which marks no steps"
                                         : " for the main part of the capture, which marks no steps");
  if (steps_us.size() == 1) return readable_time(steps_us.front()) + ", of one step";
  return fmt::format("{}, the mean of {} steps from {} to {}", readable_time(mean(steps_us)), steps_us.size(),
                     readable_time(lower_quantile(steps_us, 0)), readable_time(lower_quantile(steps_us, 1)));
}

std::string inference_of(const Summary& summary) {
  constexpr double nearly_all = 0.95;
  std::string text;
  if (summary.step_source == "declared") text = "; steps were declared";
  if (is_known(summary.inferred_rounds)) {
    text = summary.inferred_rounds > 1
               ? fmt::format("; steps were inferred, and each is {} rounds of the work that repeats",
                             summary.inferred_rounds)
               : "; steps were inferred from the work that repeats";
    if (!summary.calls.empty()) text += ", and need not be the program's own, which --step-count gives";
  }
  if (summary.has_step_markers && summary.covered_share < nearly_all)
    text += fmt::format(". They cover {:.0f} % of the capture", 100 * summary.covered_share);
  return text;
}

/// What the parts are parts of.
std::string_view unit_of(const Summary& summary) { return summary.has_step_markers ? "a step" : "the time"; }

std::vector<std::string> waiting_of(const Summary& summary) {
  std::vector<std::string> lines;
  for (const auto& [kind, call, time_us, ranks] : summary.waiting) {
    if (lines.size() < most_shown && summary.share_of({"", time_us}) >= least_shown_share)
      lines.push_back(fmt::format(
          "{}{} in {}, {}; most on {}", readable_time(time_us), summary.has_step_markers ? " a step" : "",
          call, kind == "collective" ? "for the last to reach a collective" : "for a " + as_words(kind),
          ranks_in_words(ranks)));
  }
  return lines;
}

/// A device that copies is not idle, though the tables count it so.
std::vector<Summary::Part> shown_parts(const Summary& summary) {
  std::vector<Summary::Part> parts = summary.parts;
  for (const Summary::Part& part : summary.budget) {
    if (part.name != name_of(Cause::copy) || summary.share_of(part) < least_shown_share) continue;
    parts.back().time_us = std::max(0.0, parts.back().time_us - part.time_us);
    parts.insert(parts.end() - 1, {"copying", part.time_us});
  }
  return parts;
}

/// The causes that `is_wanted` picks, the largest first.
std::vector<std::string> causes_of(const Summary& summary, bool (*is_wanted)(Cause)) {
  std::vector<Summary::Part> parts = summary.budget;
  std::erase_if(parts, [&](const Summary::Part& part) {
    return !is_wanted(cause_named(part.name)) || summary.share_of(part) < least_shown_share;
  });
  sort_by(parts, [](auto& own) { return -own.time_us; });
  std::vector<std::string> shares;
  shares.reserve(parts.size());
  for (const Summary::Part& part : parts)
    shares.push_back(fmt::format("{} {}", part.name, readable_time(part.time_us)));
  return shares;
}

/// Rounds the running sum, so that the printed shares add up to 100.
std::string parts_of(const Summary& summary) {
  std::vector<std::string> shares;
  double so_far = 0;
  for (const Summary::Part& part : shown_parts(summary)) {
    const double before = std::exchange(so_far, so_far + summary.share_of(part));
    shares.push_back(
        fmt::format("{} {:.1f} %", part.name, (std::round(1000 * so_far) - std::round(1000 * before)) / 10));
  }
  return join(shares, ", ");
}

std::vector<std::string> critical_path_of(const Summary& summary) {
  constexpr size_t most_named_ranks = 3;
  if (summary.path_causes.empty()) return {};
  std::vector<std::string> causes;
  for (const Summary::Part& part : summary.path_causes) {
    if (causes.size() < most_shown && summary.share_of(part) >= least_shown_share)
      causes.push_back(fmt::format("{} {:.0f} %", part.name, 100 * summary.share_of(part)));
  }
  std::vector<std::string> ranks;
  for (const auto& [rank, time_us] : summary.path_ranks) {
    if (ranks.size() < most_named_ranks &&
        (ranks.empty() || summary.share_of({"", time_us}) >= least_shown_share))
      ranks.push_back(fmt::format("{} ({:.0f} %)", rank, 100 * summary.share_of({"", time_us})));
  }
  const size_t other_count = summary.path_ranks.size() - ranks.size();
  return {fmt::format("The critical path is {}, on rank{} {}{}", join(causes, ", "),
                      ranks.size() > 1 ? "s" : "", join(ranks, ", "),
                      other_count > 0 ? fmt::format(" and {} more", other_count) : "")};
}

std::string without_findings(const Summary& summary) {
  if (!summary.bottlenecks.empty()) return "None: no rank or step stands out from the others.";
  const std::string sentence =
      std::any_of(summary.caveats.begin(), summary.caveats.end(), [](auto& caveat) { return caveat.matters; })
          ? "Nothing stands out in what could be judged"
          : "Nothing stands out";
  if (summary.parts.empty() || summary.share_of(summary.parts.front()) >= 0.9) return sentence + '.';
  const auto others = causes_of(summary, [](Cause cause) { return cause != Cause::compute; });
  return others.empty()
             ? fmt::format("{}, but {} is {}.", sentence, unit_of(summary), parts_of(summary))
             : fmt::format("{}, but beside computing {} has {}.", sentence,
                           summary.has_step_markers ? "a step" : "the capture", join(others, ", "));
}

std::vector<std::string> findings_of(const Summary& summary) {
  if (!summary.is_diagnosed) return {"not looked for; add the mode 'diagnose'"};
  if (summary.findings.empty()) return {without_findings(summary)};
  std::vector<std::string> lines;
  for (const Summary::Finding& finding : summary.findings) {
    if (lines.size() == most_shown) {
      lines.push_back(fmt::format("{} more are in the table Finding.", summary.findings.size() - most_shown));
      break;
    }
    lines.push_back(fmt::format("{}. {}: {}{}", lines.size() + 1, finding.kind, finding.evidence,
                                finding.advice ? ' ' + *finding.advice : ""));
  }
  if (is_known(summary.slowdown)) {
    lines.push_back(fmt::format(
        "{} takes {:.2f} times as long as it would without {}{}.", summary.has_step_markers ? "A step" : "It",
        summary.slowdown, summary.findings.size() > 1 ? "these" : "this",
        is_known(summary.replay_error)
            ? fmt::format(" (replay error {:.1f} %)", 100 * std::abs(summary.replay_error))
            : ""));
  }
  return lines;
}

std::vector<std::string> bottlenecks_of(const Summary& summary) {
  std::vector<std::string> lines;
  for (const Summary::Bottleneck& bottleneck : summary.bottlenecks) {
    if (lines.size() < most_shown)
      lines.push_back(fmt::format("{}. {}: {}{}", lines.size() + 1, bottleneck.cause, bottleneck.evidence,
                                  bottleneck.advice.empty() ? "" : ' ' + bottleneck.advice));
  }
  return lines;
}

std::string shown_name(const Summary::Hotspot& spot) {
  constexpr size_t most_bytes = 80;
  return as_utf8(spot.name.substr(0, most_bytes)) + (spot.name.size() > most_bytes ? "..." : "");
}

std::vector<std::string> hotspot_lines(const Summary& summary, std::string_view kind) {
  std::vector<std::string> lines;
  for (const Summary::Hotspot& spot : summary.hotspots) {
    if (spot.kind == kind)
      lines.push_back(fmt::format("{}: {}", readable_time(spot.time_us), shown_name(spot)));
  }
  return lines;
}

/// Kernels; in a job without any, operators, or else frames.
void add_hotspots(Screen& screen, const Summary& summary) {
  if (summary.hotspots.empty()) return;
  const std::string& kind = summary.hotspots.front().kind;
  screen.add(kind == "kernel"     ? "Top kernels"
             : kind == "operator" ? "Operators"
                                  : "Frames",
             hotspot_lines(summary, kind));
  screen.add("Layers", hotspot_lines(summary, "layer"));
  if (!summary.hotspot_ranks.empty())
    screen.add("",
               {fmt::format("These are of {} of the {} ranks; the mode 'budget' opens the timelines of all.",
                            summary.hotspot_ranks.size(), summary.found_ranks)});
}

std::vector<std::string> gains_of(const Summary& summary) {
  constexpr size_t most_gains = 3;
  std::vector<std::string> lines;
  for (const Summary::Gain& gain : summary.gains) {
    const double share = summary.share_of({"", gain.gain_us});
    if (lines.size() < most_gains && share >= least_shown_share)
      lines.push_back(
          fmt::format("saves {}, {:.1f} %: {}", readable_time(gain.gain_us), 100 * share, shown_name(gain)));
  }
  return lines;
}

std::vector<std::string> training_of(const Summary& summary) {
  std::vector<std::string> parts;
  for (const Summary::Part& part : summary.training_parts) {
    if (summary.share_of(part) >= least_shown_share)
      parts.push_back(fmt::format("{} {}", part.name, readable_time(part.time_us)));
  }
  return parts.size() < 2 ? std::vector<std::string>()
                          : std::vector{join(parts, ", ") + "; each with its waits"};
}

void add_hangs(Screen& screen, const HangSummary& dumps) {
  std::vector<std::string> lines;
  for (const HangSummary::Hang& hang : dumps.hangs) {
    if (lines.size() < most_shown)
      lines.push_back(fmt::format("{}: {}{} {}", hang.cause, hang.evidence,
                                  hang.doubt ? " In doubt: " + *hang.doubt : "", hang.advice));
  }
  if (dumps.hangs.size() > most_shown)
    lines.push_back(fmt::format("{} more are in the table Hang.", dumps.hangs.size() - most_shown));
  if (dumps.no_hang) lines.push_back("None. " + *dumps.no_hang);
  screen.add("Hang", std::exchange(lines, {}));
  for (const HangSummary::State& state : dumps.states) {
    if (!state.is_culprit && lines.size() < 2 * most_shown)
      lines.push_back(fmt::format("{} in {}{}, for {}", ranks_in_words(state.ranks), state.call,
                                  state.location ? " at " + *state.location : "",
                                  ranks_in_words(state.awaited)));
  }
  screen.add("Waiting", std::exchange(lines, {}));
  for (const HangSummary::LateRank& late : dumps.late_ranks) {
    if (lines.size() < most_shown)
      lines.push_back(fmt::format(
          "Rank {} enqueued {} of {} collectives late, by {} on average, if the hosts' clocks agree.",
          late.rank, late.late_calls, late.calls, readable_time(late.late_us)));
  }
  screen.add("Often late", lines);
}

std::string readable_rate(double tflops) {
  return tflops >= 100 ? fmt::format("{:.0f} TFLOP/s", tflops)
         : tflops >= 1 ? fmt::format("{:.3g} TFLOP/s", tflops)
                       : fmt::format("{:.3g} GFLOP/s", 1e3 * tflops);
}

std::vector<std::string> caveats_of(const Summary& summary) {
  std::vector<std::string> lines;
  std::vector<std::string> harmless;
  for (const Summary::Caveat& caveat : summary.caveats)
    caveat.matters ? lines.push_back(caveat.detail) : harmless.push_back(caveat.code);
  if (!harmless.empty())
    lines.push_back(
        fmt::format("Caveats that change nothing here: {}; see the table Caveat.", join(harmless, ", ")));
  return lines;
}

void add_step_time(Screen& screen, const Summary& summary) {
  const bool phases_lead = summary.has_step_markers && summary.covered_share < 0.5;
  if (phases_lead) screen.add("Phases", phase_lines(summary));
  screen.add(summary.has_step_markers ? "Step time" : "Time",
             {step_time_of(summary) + inference_of(summary)});
  if (is_known(summary.profiler_overhead))
    screen.add("Overhead", {fmt::format("Without the profiler a step takes {}, and with it {:.0f} % {}.",
                                        readable_time(summary.unprofiled_step_us),
                                        100 * std::abs(summary.profiler_overhead),
                                        summary.profiler_overhead < 0 ? "less, by chance" : "longer")});
  if (!phases_lead) screen.add("Phases", phase_lines(summary));
}

void add_server(Screen& screen, const ServingSummary& serving) {
  screen.add("Serving", serving.lines());
  screen.add_table("Step time", serving.phase_table());
  screen.add_table("Decodes", serving.decode_table());
}

}  // namespace

std::string summary_text(const Summary& summary) {
  Screen screen;
  add_hangs(screen, summary.dumps);
  screen.add("Data", {completeness_of(summary)});
  if (summary.has_only_dumps()) {
    screen.add("Memory", summary.memory);
    return screen.text;
  }
  const ServingSummary& serving = summary.serving;
  serving.engine.empty() ? add_step_time(screen, summary) : add_server(screen, serving);
  if (summary.short_of_cores) screen.add("Cores", {*summary.short_of_cores});
  screen.add("Roles", summary.roles);
  const bool bottleneck_leads =
      !summary.bottlenecks.empty() &&
      (summary.findings.empty() || summary.bottlenecks.front().cost_us > summary.findings.front().cost_us);
  if (bottleneck_leads) screen.add("Bottlenecks", bottlenecks_of(summary));
  screen.add("Findings", findings_of(summary));
  if (!bottleneck_leads) screen.add("Bottlenecks", bottlenecks_of(summary));
  if (!summary.parts.empty() && serving.engine.empty())
    screen.add(summary.has_step_markers ? "A step is" : "It is", {parts_of(summary)});
  screen.add("Training", training_of(summary));
  screen.add("A step is", serving.cause_lines(&ServingSummary::Cause::time_us));
  screen.add("Path", serving.engine.empty() ? critical_path_of(summary)
                                            : serving.cause_lines(&ServingSummary::Cause::path_us));
  screen.add("Waiting", waiting_of(summary));
  const auto idle = causes_of(summary, [](Cause cause) { return cause > Cause::copy; });
  if (!idle.empty()) screen.add("Idle for", {join(idle, ", ")});
  add_hotspots(screen, summary);
  screen.add("Halving", gains_of(summary));
  screen.add_table("MPI calls", call_lines(summary));
  screen.add("Efficiency", efficiency_lines(summary));
  if (is_known(summary.step_tflops)) {
    screen.add("FLOPs",
               {fmt::format("{} a rank over the {}{}; {} while the matrix operators run",
                            readable_rate(summary.step_tflops), summary.has_step_markers ? "step" : "capture",
                            is_known(summary.peak_share)
                                ? fmt::format(", {:.1f} % of the peak", 100 * summary.peak_share)
                                : "",
                            readable_rate(summary.operator_tflops))});
  }
  screen.add("Memory", summary.memory);
  screen.add("Odd hosts", summary.odd_hosts);
  screen.add("Not judged", caveats_of(summary));
  std::vector<std::string> lines;
  lines.reserve(summary.traces_to_open.size());
  for (const Summary::Trace& trace : summary.traces_to_open)
    lines.push_back(fmt::format("rank {} ({}){}: {}", trace.rank, trace.reason,
                                trace.step ? fmt::format(", step {}", *trace.step) : "", trace.path));
  screen.add("Open next", lines);
  // On one line, to be copied.
  if (!summary.timeline_command.empty())
    screen.text += fmt::format("Timeline    {}\n", printable(summary.timeline_command));
  return screen.text;
}

}  // namespace rankfold
