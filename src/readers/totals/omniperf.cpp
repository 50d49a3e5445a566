#include <fmt/format.h>

#include <cstdlib>

#include "input/csv.hpp"
#include "readers/capture_parts.hpp"
#include "readers/totals/totals_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view omniperf_name = "omniperf";

/// A dispatch is replayed for each set of counters, and a long file has a row for each counter.
struct Dispatch {
  std::string kernel;
  std::map<std::string, double> pass_durations_us;  // By start.
};

size_t required_column(const CsvTable& table, std::string_view name) {
  if (const auto column = table.column(name)) return *column;
  throw InputError(fmt::format("pmc_perf.csv has no column {}", name));
}

double dispatch_us(std::string start, std::string end, BadValues& bad) {
  for (std::string* time : {&start, &end}) std::replace(time->begin(), time->end(), ',', '.');
  // A spreadsheet's 8.1097E+14 has lost the digits that tell. A double would lose some too.
  const bool is_exact =
      parse_real(start) && parse_real(end) && (start + end).find_first_of("eE") == std::string::npos;
  const long double duration_ns =
      is_exact ? std::strtold(end.c_str(), nullptr) - std::strtold(start.c_str(), nullptr) : -1;
  if (duration_ns >= 0) return static_cast<double>(duration_ns) / 1e3;
  bad.add("a dispatch's span", fmt::format("{} to {}", start, end));
  return unknown;
}

void read_dispatches(const File& file, TotalsCapture& capture) {
  const CsvTable table(file, "Kernel_Name");
  const size_t kernel = required_column(table, "Kernel_Name");
  const size_t id = required_column(table, "Dispatch_ID");
  const size_t device = required_column(table, "GPU_ID");
  const size_t start = required_column(table, "Start_Timestamp");
  const size_t end = required_column(table, "End_Timestamp");
  std::map<std::pair<std::string, std::string>, Dispatch> dispatches;
  std::set<int32_t> devices;
  BadValues bad;
  for (const CsvTable::Row& row : table.rows()) {
    if (!parse_real(row[id])) {  // A spreadsheet's row of units or totals.
      bad.add("Dispatch_ID", row[id], "so its row is left out");
      continue;
    }
    Dispatch& dispatch = dispatches[{row[device], row[id]}];
    dispatch.kernel = row[kernel];
    if (!dispatch.pass_durations_us.contains(row[start]))
      dispatch.pass_durations_us[row[start]] = dispatch_us(row[start], row[end], bad);
    const double number = table.number(row, device, bad);
    if (number >= 0 && number <= INT32_MAX) devices.insert(static_cast<int32_t>(number));
  }
  std::map<std::string_view, Function> kernels;
  for (const auto& [key, dispatch] : dispatches) {
    Function& total = kernels[dispatch.kernel];
    accumulate(total.calls, 1);
    for (const auto& [pass, time_us] : dispatch.pass_durations_us)
      accumulate(total.time_us, time_us / static_cast<double>(dispatch.pass_durations_us.size()));
  }
  for (const auto& [name, total] : kernels) {
    capture.add_function(name, total.calls, total.time_us);
    accumulate(capture.times.computing_us, total.time_us);
  }
  capture.profile.devices.assign(devices.begin(), devices.end());
  bad.report("pmc_perf.csv", file.path, capture.identity_issues);
}

Captures open_omniperf(const Source& source, const ReadOptions& /*options*/) {
  auto capture = std::make_shared<TotalsCapture>(source, "rocprofiler-compute");
  capture->profile.rank = rank_called_so(source.path);
  capture->profile.numbered_by_device = !capture->profile.rank;
  for (const auto& [name, file] : source.contents.files) {
    try {
      if (name == "pmc_perf.csv") read_dispatches(file, *capture);
      if (name != "sysinfo.csv") continue;
      const CsvTable table(file, "hostname");
      for (const CsvTable::Row& row : table.rows())
        capture->profile.host = host_named(row[table.column("hostname").value_or(0)]);
    } catch (const InputError& error) {
      capture->identity_issues.push_back(error.as_issue(name, file.path));
    }
  }
  return {capture};
}

void claim_omniperf(Folder& folder, Claims& claims) {
  const Listing& listing = folder.list();
  const auto counters = find_file(listing, "pmc_perf.csv");
  if (!counters || !listing.files.contains("sysinfo.csv")) return;
  claims.sources.push_back(
      {std::string(omniperf_name), folder.path(), {.files = listing.files}, counters->size_bytes});
  claims.folders_to_visit.clear();  // Those of its passes.
}

}  // namespace

extern const Format omniperf_format{
    .name = "omniperf",
    .looks_like = "Omniperf and rocprofiler-compute: a folder with sysinfo.csv and pmc_perf.csv",
    .wants_file = [](std::string_view name) { return name == "sysinfo.csv" || name == "pmc_perf.csv"; },
    .claim = claim_omniperf,
    .open = open_omniperf};

}  // namespace rankfold
