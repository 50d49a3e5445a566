#include <fmt/format.h>

#include "readers/capture_parts.hpp"
#include "readers/trace/nsys_events.hpp"
#include "readers/trace/trace_capture.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/mpi_calls.hpp"

namespace rankfold {
namespace {

constexpr std::string_view nsys_name = "nsys";
constexpr CaptureHints nsys_hints{
    .steps =
        "one window covers the capture; put an NVTX range around each step, and give its name with "
        "--step-pattern",
    .sizes =
        "for NCCL, profile with --trace=cuda,nvtx and export with --include-json=true; of MPI's rooted "
        "calls, only broadcasts and scatters have them",
    .peers =
        "for NCCL, export with --include-json=true a capture that includes the "
        "communicators' set-up",
    .device_work = "the export has no kernels and no MPI calls; profile with --trace=cuda,nvtx,mpi"};

class NsysCapture final : public TraceCapture {
 public:
  NsysCapture(DatabaseFiles files, int64_t pid, const ReadOptions& options)
      : TraceCapture(options, nsys_hints), files_(std::move(files)), pid_(pid) {}

 private:
  int64_t read_events(EventLog& log, Symbols& symbols, Issues& /*issues*/) override {
    ForeignDatabase database(files_);
    nsys::read_events(database, pid_, symbols, log);
    return 0;
  }

  DatabaseFiles files_;
  int64_t pid_;
};

using KernelCounts = std::map<int64_t, int64_t>;  // By CUDA ordinal.

/// Those that ran kernels or MPI; failing that, those with NVTX ranges.
std::map<int64_t, KernelCounts> working_processes(ForeignDatabase& database) {
  std::map<int64_t, KernelCounts> processes;
  const auto add = [&](std::string_view table, std::string_view owner, std::string_view device) {
    if (!database.has_table(table)) return;
    database.query(fmt::format("SELECT {}, {} FROM {}", nsys::pid_in(owner), device, table),
                   [&](const SqlRow& row) {
                     KernelCounts& counts = processes[row.integer(0)];
                     if (!row.is_null(1)) ++counts[row.integer(1)];
                   });
  };
  add("CUPTI_ACTIVITY_KIND_KERNEL", "globalPid", "deviceId");
  add("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "globalPid", "deviceId");
  add("MPI_RANKS", "globalTid", "NULL");
  for (const char* table : {"MPI_COLLECTIVES_EVENTS", "MPI_P2P_EVENTS", "NVTX_EVENTS"}) {
    if (processes.empty()) add(table, "globalTid", "NULL");
  }
  return processes;
}

/// What holds for the whole file. Of the environment, which may hold secrets, only ranks and sizes are kept.
RankProfile session_of(ForeignDatabase& database, const Source& source) {
  RankProfile session{.path = source.path,
                      .profiler = "Nsight Systems",
                      .richness = 1,
                      .captured_at_ms = file_of(source).modified_ns / 1'000'000};
  std::string variables = ";";
  for (const char* table : {"META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"}) {
    if (!database.has_table(table)) continue;
    database.scan(table, {"name", "value"}, [&](const SqlRow& row) {
      const std::string_view name = row.text(0).value_or("");
      if (name == "Hostname") session.host = host_named(row.text(1));
      if (name == "DeviceEnvironment" || name == "PROCESS_0:ENVIRONMENT_VARIABLE")
        variables.append(row.text(1).value_or("")) += ';';
    });
  }
  std::erase(variables, '"');
  take_launch_variables(
      [&](std::string_view name) -> OwnedText {
        const size_t found = variables.find(fmt::format(";{}=", name));
        if (found == std::string::npos) return std::nullopt;
        const size_t start = found + name.size() + 2;
        return variables.substr(start, variables.find(';', start) - start);
      },
      session);
  if (database.has_table("TARGET_INFO_SESSION_START_TIME")) {
    database.scan("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"}, [&](const SqlRow& row) {
      session.recording =
          Recording::from(Recording::Clock::calendar, std::clamp<int64_t>(row.integer(0), 0, INT64_MAX / 2));
      session.captured_at_ms = session.recording.start_ns / 1'000'000;
    });
  }
  return session;
}

void declare_world(ForeignDatabase& database, RankProfile& profile) {
  if (!database.has_table("MPI_COMMUNICATORS")) return;
  database.query("SELECT max(size) FROM MPI_COMMUNICATORS WHERE parentHandle = 0",
                 [&](const SqlRow& row) { profile.world_size = as_world_size(row.integer(0)); });
  if (!profile.world_size) return;
  profile.groups[mpi_group_name(world_communicator)] = {
      std::string(world_communicator), std::string(world_role), RankSet::first(*profile.world_size)};
}

Captures open_nsys(const Source& source, const ReadOptions& options) {
  if (source.path.ends_with(".nsys-rep")) {
    throw InputError(
        fmt::format("a report must be exported first: nsys export --type sqlite --include-json=true {}",
                    shell_quoted(source.path)));
  }
  ForeignDatabase database(database_of(source));
  if (!nsys::export_table_of(database)) throw InputError("it has no table META_DATA_EXPORT");
  const auto processes = working_processes(database);
  if (processes.empty()) throw InputError(std::string(nsys_hints.device_work), IssueCode::missing_table);
  RankProfile session = session_of(database, source);
  if (processes.size() > 1) {
    // The name and the environment are then those of a launcher, such as torchrun.
    session.rank = session.world_size = std::nullopt;
  }
  declare_world(database, session);
  Captures captures;
  for (const auto& process : processes) {
    const int64_t pid = process.first;
    RankProfile profile = session;
    profile.recording.process = static_cast<uint32_t>(pid);
    if (const auto rank = nsys::mpi_rank_of(database, pid)) profile.rank = parse_rank(std::to_string(*rank));
    const auto devices = nsys::devices_by_ordinal(database, pid);
    std::map<int32_t, int64_t> kernel_counts;
    for (const auto& [ordinal, count] : process.second)
      kernel_counts[devices.contains(ordinal) ? devices.at(ordinal) : static_cast<int32_t>(ordinal)] += count;
    for (const auto& [device, count] : kernel_counts) profile.devices.push_back(device);
    profile.numbered_by_device = !profile.rank && processes.size() > 1;
    append(captures, captures_by_device(profile, kernel_counts, [&] {
             return std::make_shared<NsysCapture>(database_of(source), pid, options);
           }));
  }
  for (const auto& capture : captures) capture->weight_bytes = source.weight_bytes;
  // nsys numbers its own reports from 1.
  if (auto& rank = captures.front()->profile.rank; !rank && captures.size() == 1)
    rank = base_name(source.path).starts_with("report") ? rank_called_so(source.path)
                                                        : rank_in_file_name(source.path);
  sort_items(captures, [](const auto& a, const auto& b) { return a->profile.devices < b->profile.devices; });
  return captures;
}

/// A report needs a word only if its export is not beside it.
void claim_reports(Folder& folder, Claims& claims) {
  const Listing& listing = folder.list();
  for (const auto& [name, file] : listing.files) {
    const Text stem = between(name, "", ".nsys-rep");
    const std::string exported = std::string(stem.value_or("")) + ".sqlite";
    if (stem && !listing.files.contains(exported) && !listing.other_files.contains(exported)) {
      claims.sources.push_back({std::string(nsys_name), file.path, {.files = {{name, file}}}});
    }
  }
}

bool is_nsys_export(const Source& source) {
  try {
    const ForeignDatabase database(database_of(source));
    if (database.has_table("StringIds") && nsys::export_table_of(database)) return true;
  } catch (const InputError&) {
    return source.path.ends_with(".sqlite");
  }
  return false;
}

}  // namespace

extern const Format nsys_format{
    .name = nsys_name,
    .looks_like = "Nsight Systems: a SQLite export",
    .wants_file = [](std::string_view name) { return name.ends_with(".nsys-rep"); },
    .claim = claim_reports,
    .open = open_nsys,
    .recognises = is_sqlite,
    .confirms = is_nsys_export,
    .is_named_like = [](std::string_view name) { return name.ends_with(".sqlite"); }};

}  // namespace rankfold
