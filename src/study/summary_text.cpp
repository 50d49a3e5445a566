#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "study/summary.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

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
    return readable_time(steps_us.front()) + " for the whole capture, which marks no steps";
  if (steps_us.size() == 1) return readable_time(steps_us.front()) + ", of one step";
  return fmt::format("{}, the mean of {} steps from {} to {}", readable_time(mean(steps_us)), steps_us.size(),
                     readable_time(lower_quantile(steps_us, 0)), readable_time(lower_quantile(steps_us, 1)));
}

/// Rounds the running sum, so that the printed shares add up to 100.
std::string parts_of(const Summary& summary) {
  std::vector<std::string> shares;
  double so_far = 0;
  for (const Summary::Part& part : summary.parts) {
    const double before = std::exchange(so_far, so_far + summary.share_of(part));
    shares.push_back(
        fmt::format("{} {:.1f} %", part.name, (std::round(1000 * so_far) - std::round(1000 * before)) / 10));
  }
  return join(shares, ", ");
}

std::vector<std::string> findings_of(const Summary& summary) {
  constexpr size_t most_shown = 5;
  if (!summary.is_diagnosed) return {"not looked for; add the mode 'diagnose'"};
  if (summary.findings.empty())
    return {summary.caveats.empty() ? "Nothing stands out." : "Nothing stands out in what could be judged."};
  std::vector<std::string> lines;
  for (const Summary::Finding& finding : summary.findings) {
    if (lines.size() == most_shown) {
      lines.push_back(fmt::format("{} more are in the table Finding.", summary.findings.size() - most_shown));
      break;
    }
    lines.push_back(fmt::format("{}. {}: {}", lines.size() + 1, finding.kind, finding.evidence));
  }
  if (is_known(summary.slowdown)) {
    lines.push_back(
        fmt::format("A step takes {:.2f} times as long as it would without {}{}.", summary.slowdown,
                    summary.findings.size() > 1 ? "these" : "this",
                    is_known(summary.replay_error)
                        ? fmt::format(" (replay error {:.1f} %)", 100 * std::abs(summary.replay_error))
                        : ""));
  }
  return lines;
}

}  // namespace

std::string summary_text(const Summary& summary) {
  Screen screen;
  screen.add("Data", {completeness_of(summary)});
  screen.add("Step time", {step_time_of(summary)});
  if (!summary.parts.empty()) screen.add("A step is", {parts_of(summary)});
  if (is_known(summary.parallel_efficiency)) {
    screen.add("Efficiency", {fmt::format("parallel {:.0f} %, load balance {:.0f} %",
                                          100 * summary.parallel_efficiency, 100 * summary.load_balance)});
  }
  screen.add("Memory", summary.memory);
  screen.add("Odd hosts", summary.odd_hosts);
  screen.add("Findings", findings_of(summary));
  std::vector<std::string> lines;
  for (const auto& [code, detail] : summary.caveats) lines.push_back(detail);
  screen.add("Not judged", std::exchange(lines, {}));
  for (const Summary::Trace& trace : summary.traces_to_open)
    lines.push_back(fmt::format("rank {} ({}): {}", trace.rank, trace.reason, trace.path));
  screen.add("Open next", lines);
  return screen.text;
}

std::string summary_json(const Summary& summary) {
  using Json = nlohmann::ordered_json;  // Prints an unknown number as null.
  const auto list_of = [](const auto& items, const auto& to_json) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(to_json(item));
    return list;
  };
  const auto whole = [](double count) {
    return std::abs(count) < 1e15 ? Json(static_cast<int64_t>(count)) : Json();
  };
  const auto step_quantile = [&](double share) {
    return summary.steps_us.empty() ? unknown : lower_quantile(summary.steps_us, share);
  };
  const Json findings = list_of(summary.findings, [](const Summary::Finding& finding) {
    return Json{{"kind", finding.kind},
                {"cost_us", finding.cost_us},
                {"ranks", finding.ranks.to_vector()},
                {"evidence", finding.evidence}};
  });
  const Json object{
      {"format_version", 1},
      {"expected_ranks", whole(summary.expected_ranks)},
      {"found_ranks", whole(summary.found_ranks)},
      {"complete", summary.is_complete ? Json(*summary.is_complete) : Json()},
      {"warnings",
       list_of(summary.warnings,
               [](auto& cause) {
                 return Json{{"code", cause.code}, {"subject", cause.subject}, {"count", cause.count}};
               })},
      {"step_markers", summary.has_step_markers},
      {"steps", summary.steps_us.size()},
      {"step_us",
       {{"mean", summary.steps_us.empty() ? unknown : mean(summary.steps_us)},
        {"min", step_quantile(0)},
        {"max", step_quantile(1)}}},
      {"breakdown",
       list_of(
           summary.parts,
           [&](auto& part) {
             return Json{{"part", part.name}, {"time_us", part.time_us}, {"share", summary.share_of(part)}};
           })},
      {"parallel_efficiency", summary.parallel_efficiency},
      {"load_balance", summary.load_balance},
      {"peak_resident_bytes", whole(summary.peak_resident_bytes)},
      {"memory", summary.memory},
      {"odd_hosts", summary.odd_hosts},
      {"slowdown", summary.slowdown},
      {"replay_error", summary.replay_error},
      {"findings", summary.is_diagnosed ? findings : Json()},
      {"caveats", list_of(summary.caveats,
                          [](auto& caveat) {
                            return Json{{"code", caveat.first}, {"detail", caveat.second}};
                          })},
      {"open_next", list_of(summary.traces_to_open, [](auto& trace) {
         return Json{{"rank", trace.rank}, {"reason", trace.reason}, {"path", trace.path}};
       })}};
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rankfold
