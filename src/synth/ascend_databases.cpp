#include <fmt/format.h>

#include "model/names.hpp"
#include "output/inserter.hpp"
#include "synth/ascend_files.hpp"

namespace rankfold::synth {
namespace {}  // namespace

void write_profiler_database(const Recording& recording, const std::string& path) {
  const Profiler profiler = recording.spec.profiler;
  NewDatabase database(path);
  database.create("HOST_INFO", "hostUid TEXT, hostName TEXT").add({recording.host.uid, recording.host.name});
  if (profiler != Profiler::msmonitor) {
    Inserter metadata = database.create("META_DATA", "name TEXT, value TEXT");
    metadata.add({"SCHEMA_VERSION", "1.0.0"});
    if (profiler != Profiler::msprof) {
      metadata.add({"distributed_args", recording.distributed_args_json()});
      metadata.add({"parallel_group_info", recording.parallel_group_info_json()});
    }
  }
  database.create("RANK_DEVICE_MAP", "rankId INTEGER, deviceId INTEGER")
      .add({recording.rank, recording.device});
  if (profiler == Profiler::pytorch || profiler == Profiler::msmonitor) {
    Inserter steps = database.create("STEP_TIME", "id INTEGER, startNs INTEGER, endNs INTEGER");
    int64_t step = 0;
    for (const auto& [start_ns, end_ns] : recording.step_windows_ns) steps.add({++step, start_ns, end_ns});
  }
  if (profiler != Profiler::pytorch || recording.spec.has_timeline) add_timeline(recording, database);
  database.commit();
}

void write_analyzer_database(const Recording& recording, const std::string& path) {
  const bool is_pytorch = recording.spec.profiler == Profiler::pytorch;
  const Symbols& symbols = recording.symbols;
  NewDatabase database(path);
  const auto create = [&](std::string_view table, std::string_view columns,
                          std::string_view last_column = "") {
    return database.create(
        table, fmt::format("hccl_op_name TEXT, group_name TEXT, {}{}{}", columns,
                           is_pytorch ? ", step TEXT, type TEXT" : "", is_pytorch ? last_column : ""));
  };
  std::vector<Value> cells;
  const auto add = [&](Inserter& table, const auto& row, std::initializer_list<Value> values,
                       std::optional<Value> last = {}) {
    cells = {symbols[row.name], symbols[row.group]};
    cells.insert(cells.end(), values);
    if (is_pytorch)
      cells.insert(cells.end(),
                   {symbols[row.step], is_point_to_point(symbols[row.name]) ? "p2p" : "collective"});
    if (is_pytorch && last) cells.push_back(*last);
    table.add_row(cells);
  };

  Inserter bandwidth =
      create("CommAnalyzerBandwidth",
             "transport_type TEXT, transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC, "
             "large_packet_ratio NUMERIC, package_size NUMERIC, count NUMERIC, total_duration NUMERIC");
  for (const Transfer& row : recording.transfers) {
    add(bandwidth, row,
        {symbols[row.transport], row.size_mb, row.transit_ms, row.bandwidth_gb_per_s, row.large_packet_ratio,
         row.package_mb, row.package_count, row.package_total_ms});
  }
  Inserter matrix = create("CommAnalyzerMatrix",
                           "src_rank TEXT, dst_rank TEXT, transport_type TEXT, transit_size NUMERIC, "
                           "transit_time NUMERIC, bandwidth NUMERIC",
                           ", op_name TEXT");
  for (const Link& row : recording.links) {
    add(matrix, row,
        {row.source, row.destination, symbols[row.transport], row.size_mb, row.transit_ms,
         round_to_4_decimals(row.size_mb / row.transit_ms)},
        Value(symbols[row.operation].value_or("")));
  }
  Inserter times =
      create("CommAnalyzerTime",
             "start_timestamp NUMERIC, elapse_time NUMERIC, transit_time NUMERIC, wait_time NUMERIC, "
             "synchronization_time NUMERIC, idle_time NUMERIC");
  for (const OperationRow& row : recording.operations) {
    add(times, row,
        {row.start_us, row.elapsed_ms, row.transit_ms, row.wait_ms, row.synchronization_ms, row.idle_ms});
  }
  if (is_pytorch) {
    Inserter steps =
        database.create("StepTraceTime",
                        "deviceId INTEGER, step TEXT, computing NUMERIC, communication_not_overlapped "
                        "NUMERIC, overlapped NUMERIC, "
                        "communication NUMERIC, free NUMERIC, stage NUMERIC, bubble NUMERIC, "
                        "communication_not_overlapped_and_exclude_receive NUMERIC, preparing NUMERIC");
    for (const Step& step : recording.steps) {
      cells = {step.device, symbols[step.step]};
      for (const auto field : step_time_fields) cells.emplace_back(step.times.*field);
      steps.add_row(cells);
    }
  }
  database.commit();
}

}  // namespace rankfold::synth
