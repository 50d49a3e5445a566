#include "readers/ascend/timeline.hpp"

#include "model/batcher.hpp"
#include "model/names.hpp"
#include "model/step_meter.hpp"
#include "readers/ascend/naming.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {

Timeline::Timeline(ForeignDatabase& database, const RowTarget& target, bool by_step)
    : database_(database), target_(target) {
  if (!by_step || !database.has_table("STEP_TIME")) return;
  database.scan("STEP_TIME", {"startNs", "id", "endNs"}, [&](const SqlRow& row) {
    const auto start_ns = integer_in(row, 0);
    const auto step = integer_in(row, 1);
    if (start_ns && step) windows_.add({*start_ns, row.integer(2), *step});
  });
}

bool Timeline::has_compute() const {
  return database_.has_table("TASK") && database_.has_table("COMPUTE_TASK_INFO");
}
bool Timeline::has_communication() const { return database_.has_table("COMMUNICATION_OP"); }

std::optional<int64_t> Timeline::step_at(int64_t time_ns) const {
  const StepWindows::Window* window = windows_.last_started_by(time_ns);
  return window != nullptr ? std::optional(window->step) : std::nullopt;
}

bool Timeline::is_finished(const SqlRow& event) const {
  if (event.integer(0) > 0 && event.integer(1) >= event.integer(0)) return true;
  target_.bad.add("an event's span", fmt::format("{} to {}", event.integer(0), event.integer(1)),
                  "so it is left out");
  return false;
}

std::string Timeline::text_of(std::string_view id_column) const {
  if (!database_.has_column("COMMUNICATION_OP", id_column) || !database_.has_table("STRING_IDS"))
    return "NULL";
  return fmt::format("(SELECT value FROM STRING_IDS WHERE id = COMMUNICATION_OP.{})", id_column);
}

void Timeline::count_computes_without_task() {
  database_.query(
      "SELECT globalTaskId FROM COMPUTE_TASK_INFO WHERE globalTaskId NOT IN "
      "(SELECT globalTaskId FROM TASK WHERE globalTaskId NOT NULL)",
      [&](const SqlRow& row) {
        target_.bad.add("a compute row's task", row.text(0).value_or(""),
                        "which TASK lacks, so it is left out");
      });
}

uint64_t Timeline::read_steps(const std::vector<int32_t>& devices) {
  const auto device_in = [&](std::string_view table) {
    if (devices.size() != 1 && database_.has_column(table, "deviceId")) return std::string("deviceId");
    return devices.empty() ? "NULL" : std::to_string(devices.front());
  };
  const std::string_view span = "CAST(startNs AS INTEGER), CAST(endNs AS INTEGER)";
  std::vector<std::string> selects;
  if (has_compute()) {
    count_computes_without_task();
    selects.push_back(fmt::format(
        "SELECT {}, {}, {} FROM TASK WHERE +globalTaskId IN (SELECT globalTaskId FROM COMPUTE_TASK_INFO)",
        span, device_in("TASK"), static_cast<int>(Activity::compute)));
  }
  if (has_communication()) {
    selects.push_back(fmt::format("SELECT {}, {}, iif({} GLOB 'hcom_receive*', {}, {}) FROM COMMUNICATION_OP",
                                  span, device_in("COMMUNICATION_OP"), text_of("opName"),
                                  static_cast<int>(Activity::receive),
                                  static_cast<int>(Activity::communication)));
  }
  if (selects.empty()) return 0;

  // SQLite sorts in bounded memory, so a timeline of any length is never held.
  std::map<std::pair<std::optional<int64_t>, std::optional<int32_t>>, StepMeter> meters;
  database_.query(join(selects, " UNION ALL ") + " ORDER BY 1", [&](const SqlRow& event) {
    if (!is_finished(event)) return;
    const auto device = event.is_null(2) ? std::nullopt : as_device(event.real(2));
    meters[{step_at(event.integer(0)), device}].add(static_cast<Activity>(event.integer(3)), event.integer(0),
                                                    event.integer(1));
  });
  Batcher<Step> batcher(target_.sink);
  for (const auto& [key, meter] : meters) {
    const auto& [step, device] = key;
    batcher.add({step ? target_.symbols.intern(std::to_string(*step)) : no_symbol, device, meter.times()});
  }
  return batcher.flush();
}

uint64_t Timeline::read_operations() {
  if (!has_communication()) return 0;
  Batcher<Operation> batcher(target_.sink);
  const std::string sql = fmt::format("SELECT startNs, endNs, {}, {} FROM COMMUNICATION_OP ORDER BY 1",
                                      text_of("opName"), text_of("groupName"));
  database_.query(sql, [&](const SqlRow& event) {
    if (!is_finished(event)) return;
    const int64_t start_ns = event.integer(0);
    const auto step = step_at(start_ns);
    OwnedText group = owned(event.text(3));
    if (group && !group->empty() && !all_digits(*group)) group = group_name_of(*group);
    batcher.add({.step = target_.symbols.intern(std::string(unmarked_step_name) +
                                                (step ? std::to_string(*step) : "")),
                 .name = target_.symbols.intern(event.text(2)),
                 .group = target_.symbols.intern(group),
                 .start_us = microseconds_of(start_ns),
                 .elapsed_ms = static_cast<double>(event.integer(1) - start_ns) / 1e6});
  });
  return batcher.flush();
}

}  // namespace rankfold::ascend
