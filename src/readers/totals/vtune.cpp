#include <fmt/format.h>

#include <array>

#include "input/csv.hpp"
#include "model/limits.hpp"
#include "readers/capture_parts.hpp"
#include "readers/totals/totals_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view vtune_name = "vtune";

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

/// VTune leaves all of a thread's CPU cells, or all of its wait cells, empty if it had no such samples. Any
/// other empty cell has lost its value, unless the rest of its row shows that to be 0.
class ThreadRow {
 public:
  ThreadRow(const CsvTable& table, const CsvTable::Row& row, BadValues& bad)
      : table_(table), row_(row), bad_(bad) {}

  Worker worker() {
    static constexpr std::array parts{"CPU Time:Effective Time", "CPU Time:Spin Time",
                                      "CPU Time:Overhead Time"};
    const bool has_no_cpu_samples =
        is_filled("Wait Time") &&
        std::none_of(parts.begin(), parts.end(), [&](auto name) { return is_filled(name); });
    const double cpu_us = time_us("CPU Time", has_no_cpu_samples);
    double rest_us = cpu_us;
    for (const char* name : parts) rest_us -= is_filled(name) ? known_or(number_us(name, uncounted_), 0) : 0;
    const bool parts_add_up = std::abs(rest_us) < 10;  // They are written to the microsecond.
    const double spin_us = time_us(parts[1], parts_add_up);
    const double overhead_us = spin_us + time_us(parts[2], parts_add_up);
    const double wait_us = time_us(
        "Wait Time", is_filled("CPU Time") && !is_filled("Wait Count") && !is_filled("Wait Time:Idle"));
    const double busy_us =
        table_.column(parts[0]) ? time_us(parts[0], parts_add_up) : cpu_us - known_or(overhead_us, 0);
    return {.busy_us = busy_us,
            .wait_us = wait_us,
            .overhead_us = overhead_us,
            .total_us = cpu_us + (table_.column("Wait Time") ? wait_us : 0),
            .spin_us = spin_us,
            .mpi_wait_us = time_us("CPU Time:Spin Time:MPI Busy Wait Time", spin_us == 0)};
  }

 private:
  [[nodiscard]] bool is_filled(std::string_view name) const {
    const auto column = table_.column(name);
    return column && !row_[*column].empty();
  }
  double number_us(std::string_view name, BadValues& bad) const {
    return table_.number(row_, table_.column(name).value_or(0), bad) * 1e6;
  }
  double time_us(std::string_view name, bool is_zero_if_empty) {
    if (!table_.column(name)) return unknown;
    if (is_filled(name)) return number_us(name, bad_);
    if (is_zero_if_empty) return 0;
    bad_.add(name, "");
    return unknown;
  }

  const CsvTable& table_;
  const CsvTable::Row& row_;
  BadValues& bad_;
  BadValues uncounted_;
};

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
  const size_t thread_column = table.column("Thread").value_or(0);
  BadValues bad;
  for (const CsvTable::Row& row : table.rows()) {
    const std::string_view thread = row[thread_column];
    if (lower_case(thread) == "total") continue;  // A spreadsheet's; VTune's own names end in a TID.
    capture->add_worker(thread, ThreadRow(table, row, bad).worker());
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
  claims.sources.push_back({std::string(vtune_name), folder.path()});
}

bool recognises_vtune(std::string_view /*name*/, std::string_view head) {
  const auto lines = lines_of(head);
  return std::any_of(lines.begin(), lines.end(), is_vtune_header);
}

}  // namespace

extern const Format vtune_format{.name = vtune_name,
                                 .looks_like = "VTune: a CSV report of hotspots by thread",
                                 .wants_file = is_vtune_project,
                                 .claim = claim_raw_result,
                                 .open = open_vtune,
                                 .recognises = recognises_vtune};

}  // namespace rankfold
