#include <fmt/format.h>

#include <algorithm>

#include "model/names.hpp"
#include "synth/ascend_files.hpp"

namespace rankfold::synth {
namespace {

class TimelineWriter {
 public:
  TimelineWriter(const Recording& recording, NewDatabase& database)
      : recording_(recording),
        database_(database),
        tasks_(database.create("TASK",
                               "startNs INTEGER, endNs INTEGER, deviceId INTEGER, connectionId INTEGER, "
                               "globalTaskId INTEGER, taskType INTEGER")),
        kernels_(database.create("COMPUTE_TASK_INFO",
                                 "name INTEGER, globalTaskId INTEGER PRIMARY KEY, taskType INTEGER, opType "
                                 "INTEGER, inputShapes INTEGER")),
        operations_(database.create(
            "COMMUNICATION_OP",
            "opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER, groupName INTEGER, "
            "dataType INTEGER, count NUMERIC, opType INTEGER")),
        launches_(database.create(
            "CANN_API", "startNs INTEGER, endNs INTEGER, connectionId INTEGER PRIMARY KEY, name INTEGER")) {}

  void write() {
    int64_t end_ns = 0;
    for (const Recording::Span& span : recording_.timeline) {
      // Now and then a copy runs in the gap before a task.
      if (id_ % 11 == 3 && span.start_ns > end_ns + 3000)
        add_task(end_ns + 1000, end_ns + 2000, "MEMCPY_ASYNC");
      span.activity == Activity::compute ? add_kernel(span) : add_operation(span);
      end_ns = std::max(end_ns, span.end_ns);
    }
    database_.create("ENUM_HCCL_DATA_TYPE", "id INTEGER PRIMARY KEY, name TEXT").add({4, "FP32"});
    if (recording_.spec.has_timeline) add_extras();
    Inserter string_ids = database_.create("STRING_IDS", "id INTEGER PRIMARY KEY, value TEXT");
    for (Symbol symbol = 1; symbol < strings_.size(); ++symbol) string_ids.add({symbol, strings_[symbol]});
  }

 private:
  /// From 0 to 9972, and scattered over ranks and tasks.
  [[nodiscard]] int64_t jitter_ns() const {
    return (id_ * 7919 + int64_t{recording_.rank} * 4657) % 9973 * (id_ % 9973 + 17) % 9973;
  }

  void add_task(int64_t start_ns, int64_t end_ns, std::string_view engine) {
    ++id_;
    tasks_.add({start_ns, end_ns, recording_.device, id_, id_, strings_.intern(engine)});
    launches_.add({start_ns, start_ns + 2000 + jitter_ns(), id_,
                   strings_.intern(fmt::format("launch_{}_{}", engine, id_ % 5))});
    if (recording_.spec.has_timeline) starts_ns_.push_back(start_ns);
  }

  void add_kernel(const Recording::Span& span) {
    const std::string_view type = span.kernel_type;
    const std::string_view engine = type.find("Mat") != std::string_view::npos ? "AI_CORE" : "AI_VECTOR_CORE";
    add_task(span.start_ns, span.end_ns, engine);
    const int64_t tokens =
        512 * (1 + id_ % 4) + (type == "GroupedMatmul" ? recording_.rank * recording_.rank % 97 : 0);
    kernels_.add({strings_.intern(fmt::format("aclnn{}_{}", type, id_ % 3)), id_, strings_.intern(engine),
                  strings_.intern(type), strings_.intern(fmt::format(R"("{},4096;8,4096,1024;8")", tokens))});
  }

  void add_operation(const Recording::Span& span) {
    const std::string_view name = recording_.symbols[span.name].value_or("");
    add_task(span.start_ns, span.end_ns, "COMMUNICATION");
    operations_.add({strings_.intern(name), span.start_ns, span.end_ns, id_, strings_.intern(span.group->id),
                     4, std::llround(span.size_mb * 1e6 / 4),
                     strings_.intern(fmt::format("hcom_{}_", span.call))});
  }

  /// The framework's calls, a user's marks, and the device's frequency, which a slow rank lowers.
  void add_extras() {
    Inserter marks = database_.create("MSTX_EVENTS",
                                      "startNs INTEGER, endNs INTEGER, eventType INTEGER, message INTEGER, "
                                      "globalTid INTEGER, connectionId INTEGER");
    for (const auto& [start_ns, end_ns] : recording_.step_windows_ns) {
      const int64_t third_ns = (end_ns - start_ns) / 3;
      for (const auto& [message, type, at_ns] : {std::tuple{"forward_start", 3, start_ns + 10},
                                                 {"forward_stop", 3, start_ns + third_ns},
                                                 {"update", 2, start_ns + third_ns},
                                                 {"update", 2, start_ns + 2 * third_ns}}) {
        // On the device these lie within a step's work, where they leave its gaps alone.
        const int64_t device_ns =
            std::partition_point(recording_.timeline.begin(), recording_.timeline.end() - 1,
                                 [at = at_ns](const Recording::Span& span) { return span.start_ns < at; })
                ->start_ns +
            1;
        add_task(device_ns, device_ns + 1 + jitter_ns(), "MSTX");
        marks.add({at_ns + jitter_ns(), at_ns + third_ns / 2, type, strings_.intern(message), 1, id_});
      }
    }
    Inserter calls = database_.create("PYTORCH_API", "startNs TEXT, endNs TEXT, connectionId INTEGER");
    Inserter connections = database_.create("CONNECTION_IDS", "id INTEGER, connectionId INTEGER");
    id_ = 0;
    for (const int64_t start_ns : starts_ns_) {
      ++id_;
      calls.add({start_ns - 200'000, start_ns - 12 * jitter_ns(), id_});
      connections.add({id_, id_});
    }
    double mhz = 1800;
    for (const Fault& fault : recording_.spec.faults)
      mhz /= fault.kind == Fault::Kind::slow_compute && fault.targets.contains(recording_.rank) ? fault.factor
                                                                                                : 1;
    Inserter frequencies =
        database_.create("AICORE_FREQ", "deviceId INTEGER, timestampNs NUMERIC, freq INTEGER");
    frequencies.add({recording_.device, starts_ns_.front(), recording_.rank % 4 == 3 ? 800 : 1800});
    frequencies.add({recording_.device, starts_ns_.front() + 1, std::llround(mhz)});
  }

  const Recording& recording_;
  NewDatabase& database_;
  Inserter tasks_, kernels_, operations_, launches_;
  Symbols strings_;
  int64_t id_ = 0;
  std::vector<int64_t> starts_ns_;  // By id.
};

}  // namespace

void add_timeline(const Recording& recording, NewDatabase& database) {
  TimelineWriter(recording, database).write();
}

}  // namespace rankfold::synth
