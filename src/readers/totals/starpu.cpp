#include "model/limits.hpp"
#include "readers/capture_parts.hpp"
#include "readers/totals/totals_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// The milliseconds after `label`, in microseconds.
double starpu_time_us(std::string_view line, std::string_view label, BadValues& bad) {
  const size_t found = line.find(label);
  if (found == std::string_view::npos) return unknown;
  line.remove_prefix(found + label.size());
  const size_t unit = line.find("ms");
  std::string number(between(line.substr(0, unit), ":", "").value_or(line.substr(0, unit)));
  std::replace(number.begin(), number.end(), ',',
               '.');  // printf follows the program's locale, and groups no digits.
  const auto time_ms = unit == std::string_view::npos ? std::nullopt : parse_real(number);
  if (!time_ms) bad.add(label, line);
  return time_ms.value_or(unknown) * 1e3;
}

/// A terminal's log has sequences such as ESC[1;31m.
std::string without_colours(std::string_view text) {
  std::string plain;
  for (size_t escape = text.find("\x1b["); escape != std::string_view::npos; escape = text.find("\x1b[")) {
    plain += text.substr(0, escape);
    text.remove_prefix(std::min(text.size() - 1, text.find_first_not_of("0123456789;", escape + 2)) + 1);
  }
  return plain.append(text);
}

Captures open_starpu(const Source& source, const ReadOptions& /*options*/) {
  std::string text;
  read_text(file_of(source), limits::csv_bytes, text);
  text = without_colours(text);
  std::vector<std::pair<std::string_view, Worker>> workers;
  std::string_view previous;
  BadValues bad;
  for (const std::string_view line : lines_of(text)) {
    const std::string words = lower_case(line);
    if (words.starts_with("worker stat")) workers.clear();  // The last report covers the most.
    if (const Text count = between(words, "", "task(s)")) {
      workers.emplace_back(previous, Worker{.tasks = parse_real(*count).value_or(unknown)});
    } else if (!workers.empty() && (words.starts_with("total:") || words.starts_with("time split:"))) {
      Worker& worker = workers.back().second;
      worker.total_us = starpu_time_us(words, "total", bad);
      worker.busy_us = starpu_time_us(words, "executing", bad);
      worker.wait_us =
          starpu_time_us(words, "sleeping", bad) + known_or(starpu_time_us(words, "waiting", bad), 0);
      worker.overhead_us = starpu_time_us(words, "overhead", bad);
      for (const char* label : {"callback", "scheduling"})
        worker.overhead_us += known_or(starpu_time_us(words, label, bad), 0);
    }
    previous = line;
  }
  if (workers.empty()) throw InputError("it lists no worker");
  auto capture = std::make_shared<TotalsCapture>(source, "StarPU");
  capture->profile.rank = rank_in_file_name(source.path);
  for (const auto& [name, worker] : workers) capture->add_worker(name, worker);
  bad.report("worker statistics", source.path, capture->identity_issues);
  if (std::any_of(workers.begin(), workers.end(),
                  [](const auto& worker) { return !is_known(worker.second.total_us); })) {
    capture->identity_issues.push_back({IssueCode::missing_table, "worker time", source.path,
                                        "the file is cut short, or the job ran without STARPU_PROFILING=1"});
  }
  return {capture};
}

bool recognises_starpu(std::string_view name, std::string_view written) {
  const std::string head = without_colours(written);
  return name.ends_with(".starpu_profile") || (head.find("worker stat") != std::string_view::npos &&
                                               head.find("task(s)") != std::string_view::npos);
}

}  // namespace

extern const Format starpu_format{.name = "starpu",
                                  .looks_like = "StarPU: the text of STARPU_WORKER_STATS",
                                  .open = open_starpu,
                                  .recognises = recognises_starpu};

}  // namespace rankfold
