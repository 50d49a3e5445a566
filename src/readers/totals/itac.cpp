#include "input/csv.hpp"
#include "model/limits.hpp"
#include "readers/capture_parts.hpp"
#include "readers/totals/totals_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr size_t itac_field_count = 6;

/// The separator of a line that opens with a process, quoted or not.
std::optional<char> itac_separator(std::string_view lower_line) {
  const std::string_view line = between(lower_line, "\"", "").value_or(lower_line);
  const Text rest =
      line.starts_with("all_processes") ? between(line, "all_processes", "") : between(line, "process ", "");
  const size_t end = rest.value_or("").find_first_not_of("0123456789\" ");
  if (!rest || end == std::string_view::npos ||
      std::string_view(";,\t").find((*rest)[end]) == std::string_view::npos)
    return std::nullopt;
  const bool has_fields = split(line, (*rest)[end]).size() >= itac_field_count;
  return has_fields ? std::optional((*rest)[end]) : std::nullopt;
}

std::optional<char> first_itac_separator(std::string_view lower_text) {
  for (const std::string_view line : lines_of(lower_text)) {
    if (const auto separator = itac_separator(line)) return separator;
  }
  return std::nullopt;
}

/// Of a line's four numbers only the second is read: the meaning of the others is not known.
Captures open_itac(const Source& source, const ReadOptions& /*options*/) {
  std::string text;
  read_text(file_of(source), limits::csv_bytes, text);
  std::map<Rank, std::map<std::string, double>> times_us;
  BadValues bad;
  for (const CsvTable::Row& row : split_rows(text, first_itac_separator(lower_case(text)).value_or(';'))) {
    const auto rank = parse_rank(between(lower_case(row.front()), "process ", "").value_or(""));
    if (!rank) continue;
    const auto ticks = row.size() >= itac_field_count ? parse_real(row[3]) : std::nullopt;
    if (ticks >= 0) {
      times_us[*rank][row[1]] += ticks.value_or(0) / 1e3;
    } else {
      bad.add("a line", join(row, ";"), "so it is left out");
    }
  }
  if (times_us.empty()) throw InputError("it has no line for a single process, only sums over all");
  Captures captures;
  for (const auto& [rank, functions] : times_us) {
    auto capture = std::make_shared<TotalsCapture>(source, "ITAC");
    capture->profile.rank = rank;
    double application_us = unknown;
    double mpi_group_us = unknown;
    double mpi_calls_us = unknown;
    for (const auto& [name, time_us] : functions) {
      capture->add_function(name, unknown, time_us);
      const std::string lower = lower_case(name);
      accumulate(lower == "mpi" || lower == "group mpi" ? mpi_group_us
                 : lower.starts_with("mpi_")            ? mpi_calls_us
                                                        : application_us,
                 time_us);
    }
    capture->times = sequential_times(application_us, known_or(mpi_group_us, mpi_calls_us), 0);
    captures.push_back(std::move(capture));
  }
  bad.report("function profile", source.path, captures.front()->identity_issues);
  return captures;
}

}  // namespace

extern const Format itac_format{.name = "itac",
                                .looks_like = "ITAC: the text of traceanalyzer --cli --functionprofile",
                                .open = open_itac,
                                .recognises = [](std::string_view /*name*/, std::string_view head) {
                                  return first_itac_separator(head).has_value();
                                }};

}  // namespace rankfold
