#include <fmt/core.h>

#include "input/csv.hpp"
#include "model/limits.hpp"
#include "readers/capture_parts.hpp"
#include "readers/formats.hpp"
#include "readers/totals/totals_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

bool is_vtune_header(std::string_view lower_line) {
  if (lower_line.find("cpu time") == std::string_view::npos) return false;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    for (const std::string_view cell : split(lower_line, delimiter)) {
      if (trimmed(cell) == "thread" || trimmed(cell) == "\"thread\"") return true;
    }
  }
  return between(lower_line, "\"", "").value_or(lower_line).starts_with("thread");
}

/// Colons also stand within VTune's column names and thread names. So a column starts at a known name, and
/// a row is split from its end.
std::string with_tabs_for_colons(std::string_view text) {
  std::string result;
  size_t column_count = 0;
  for (const std::string_view written : lines_of(text)) {
    std::string line(written);
    const std::string lower = lower_case(line);
    if (is_vtune_header(lower)) {
      for (const char* name : {":cpu time", ":wait time", ":wait count", ":pid", ":tid"}) {
        for (size_t at = lower.find(name); at != std::string::npos; at = lower.find(name, at + 1))
          line[at] = '\t';
      }
      column_count = split(line, '\t').size();
    } else {
      size_t at = line.size();
      for (size_t column = 1; column < column_count && (at = line.rfind(':', at)) != std::string::npos;
           ++column)
        line[at] = '\t';
    }
    result.append(line) += '\n';
  }
  return result;
}

Captures open_vtune(const Source& source, const ReadOptions& /*options*/) {
  if (source.contents.files.empty()) {
    return refusal(source,
                   not_recorded("VTune report", source.path,
                                fmt::format("a raw result is not read; run vtune -report hotspots -group-by "
                                            "thread -format csv -r {} -report-output rankN.csv",
                                            shell_quoted(source.path))));
  }
  std::string text;
  read_text(file_of(source), limits::csv_bytes, text);
  if (lower_case(text).find("thread:cpu time") != std::string::npos) text = with_tabs_for_colons(text);
  const CsvTable table(text, "CPU Time");
  auto capture = std::make_shared<TotalsCapture>(source, "VTune");
  capture->profile.rank = rank_in_file_name(source.path);
  std::map<std::string_view, std::optional<size_t>> columns;
  const size_t thread_column = table.column("Thread").value_or(0);
  BadValues bad;
  for (const CsvTable::Row& row : table.rows()) {
    const std::string_view thread = row[thread_column];
    if (lower_case(thread) == "total") continue;  // A spreadsheet's; VTune's own names end in a TID.
    // An empty cell had no samples.
    const auto time_us = [&](std::string_view name) {
      const auto column = columns.contains(name) ? columns[name] : columns[name] = table.column(name);
      return !column ? unknown : row[*column].empty() ? 0 : table.number(row, *column, bad) * 1e6;
    };
    const double cpu_us = time_us("CPU Time");
    const double spin_us = time_us("CPU Time:Spin Time");
    const double overhead_us = spin_us + time_us("CPU Time:Overhead Time");
    const double wait_us = time_us("Wait Time");
    capture->add_worker(
        thread, {.busy_us = known_or(time_us("CPU Time:Effective Time"), cpu_us - known_or(overhead_us, 0)),
                 .wait_us = wait_us,
                 .overhead_us = overhead_us,
                 .total_us = cpu_us + known_or(wait_us, 0),
                 .spin_us = spin_us,
                 .mpi_wait_us = time_us("CPU Time:Spin Time:MPI Busy Wait Time")});
  }
  if (table.rows().empty()) throw InputError("it lists no thread");
  bad.report("VTune report", source.path, capture->identity_issues);
  return {capture};
}

bool is_vtune_project(std::string_view name) { return name.ends_with(".vtune") || name.ends_with(".amplxe"); }

/// A raw result can hold a million files.
void claim_raw_result(Folder& folder, Claims& claims) {
  const auto& files = folder.list().files;
  if (std::none_of(files.begin(), files.end(), [](const auto& file) { return is_vtune_project(file.first); }))
    return;
  claims.folders_to_visit.clear();
  claims.sources.push_back({std::string(vtune_format.name), folder.path()});
}

bool recognises_vtune(std::string_view /*name*/, std::string_view head) {
  const auto lines = lines_of(head);
  return std::any_of(lines.begin(), lines.end(), is_vtune_header);
}

}  // namespace

const Format vtune_format{.name = "vtune",
                          .looks_like = "VTune: a CSV report of hotspots by thread",
                          .wants_file = is_vtune_project,
                          .claim = claim_raw_result,
                          .open = open_vtune,
                          .recognises = recognises_vtune};

}  // namespace rankfold
