#include "readers/trace/nsys_events.hpp"

#include <fmt/core.h>

#include "input/json.hpp"
#include "model/names.hpp"
#include "support/text.hpp"

namespace rankfold::nsys {
namespace {

int32_t as_position(std::optional<int64_t> number) {
  return number >= 0 && number <= INT32_MAX ? static_cast<int32_t>(number.value_or(0)) : -1;
}

class EventReader {
 public:
  EventReader(ForeignDatabase& database, int64_t pid, Symbols& symbols, Trace& trace)
      : database_(database), pid_(pid), symbols_(symbols), trace_(trace) {
    std::map<std::string, std::string> parameters;
    database.scan("META_DATA_EXPORT", {"name", "value"}, [&](const SqlRow& row) {
      parameters[std::string(row.text(0).value_or(""))] = row.text(1).value_or("");
    });
    if (parameters["EXPORT_PARAM_TIME_NORMALIZE"] != "true" &&
        database.has_table("TARGET_INFO_SESSION_START_TIME")) {
      database.scan("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"},
                    [&](const SqlRow& row) { origin_ns_ = bounded(row.integer(0)); });
    }
    origin_ns_ -= bounded(parse_integer(parameters["EXPORT_PARAM_TIME_SHIFT"]).value_or(0));
  }

  void read_device_work() {
    const std::map<int64_t, int32_t> devices = devices_by_ordinal(database_, pid_);
    const auto event_in = [&](const SqlRow& row) {
      const auto device = devices.find(row.integer(3));
      return TraceEvent{time_in(row, 0), time_in(row, 1), integer_in(row, 2).value_or(-1),
                        symbols_.intern(row.text(4)),
                        device != devices.end() ? device->second : as_position(integer_in(row, 3))};
    };
    select("CUPTI_ACTIVITY_KIND_KERNEL", "globalPid", {"correlationId", "deviceId", "@shortName"},
           [&](const SqlRow& row) { trace_.add_kernel(event_in(row)); });
    for (const char* table : {"CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET"}) {
      select(table, "globalPid", {"correlationId", "deviceId", "@shortName"},
             [&](const SqlRow& row) { trace_.add_copy(event_in(row)); });
    }
    select("CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid", {"correlationId", "globalTid"},
           [&](const SqlRow& row) { trace_.add_launch(row.integer(2), row.integer(3), time_in(row, 0)); });
  }

  void read_ranges(const NumberPattern& step_pattern) {
    select("NVTX_EVENTS", "globalTid", {"text", "@textId", "globalTid", "jsonText"}, [&](const SqlRow& row) {
      std::string_view name = row.text(2).value_or(row.text(3).value_or(""));
      if (row.is_null(1) || name.starts_with("aten::")) return;
      name = name.substr(0, std::min(name.find(", op_id"), name.find(", seq")));
      if (name.starts_with("nccl")) return add_nccl_range(name, row);
      if (const auto number = step_pattern.find_in(name))
        trace_.add_step(*number, time_in(row, 0), time_in(row, 1));
    });
  }

  void read_mpi() {
    read_communicators();
    select("MPI_P2P_EVENTS", "globalTid", {"@textId", "commHandle", "commUid", "size", "remoteRank"},
           [&](const SqlRow& row) {
             Message message = mpi_message(row);
             const std::string_view name = row.text(2).value_or("");
             const Direction direction = direction_of(name);
             // MPI_Sendrecv makes two rows, of which the send has no length. An Irecv's size is its buffer's.
             const bool is_send =
                 direction.sends && (!direction.receives || row.integer(0) == row.integer(1));
             if (is_send || !name.starts_with("MPI_I")) message.size_bytes = row.real_or(5, unknown);
             if (is_send && !name.ends_with("_init")) message.destination = as_position(integer_in(row, 6));
             add_mpi_call(row, message);
           });
    select("MPI_COLLECTIVES_EVENTS", "globalTid", {"@textId", "commHandle", "commUid", "size", "recvSize"},
           [&](const SqlRow& row) {
             Message message = mpi_message(row);
             // Sizes are recorded times the communicator's, but for what a rooted call's other side moves.
             const std::string name = lower_case(row.text(2).value_or(""));
             const bool is_rooted =
                 name.find("all") == std::string::npos && name.find("_scatter_") == std::string::npos;
             const bool spreads =
                 name.ends_with("bcast") || name.ends_with("_scatter") || name.ends_with("iscatter");
             const bool is_plain = is_rooted && spreads && name.find("reduce") == std::string::npos;
             message.size_bytes = is_plain    ? row.real_or(6, unknown)
                                  : is_rooted ? unknown
                                              : row.real_or(5, unknown) / communicator_of(row).size;
             add_mpi_call(row, message);
           });
    std::pair<int64_t, int64_t> last_wait;  // MPI_Waitall makes one row for each request.
    select("MPI_START_WAIT_EVENTS", "globalTid", {"@textId"}, [&](const SqlRow& row) {
      const std::pair wait(row.integer(0), row.integer(1));
      if (std::exchange(last_wait, wait) == wait || !direction_of(row.text(2).value_or("")).receives) return;
      add_mpi_call(row, {symbols_.intern(row.text(2)), symbols_.intern(mpi_group_name(world_communicator))});
    });
  }

 private:
  struct Communicator {
    Symbol group = no_symbol;
    int32_t position = -1;
    double size = unknown;
  };

  static int64_t bounded(int64_t time_ns) { return std::clamp(time_ns, -(INT64_MAX / 4), INT64_MAX / 4); }
  [[nodiscard]] int64_t time_in(const SqlRow& row, int column) const {
    return row.is_null(column) ? 0 : origin_ns_ + bounded(row.integer(column));
  }

  /// This process's rows: their start, their end, and `columns`. One marked with @ is a string's id.
  /// Empty tables are not exported, and columns come and go with the version.
  void select(std::string_view table, std::string_view owner, const std::vector<std::string_view>& columns,
              RowVisitor visit) {
    if (!database_.has_table(table)) return;
    std::string selected = "start, \"end\"";
    for (const std::string_view column : columns) {
      const Text id = between(column, "@", "");
      selected += !database_.has_column(table, id.value_or(column)) ? ", NULL"
                  : id ? fmt::format(", (SELECT value FROM StringIds WHERE id = t.{})", *id)
                       : fmt::format(", {}", column);
    }
    database_.query(fmt::format("SELECT {} FROM {} t WHERE {} = {}", selected, table, pid_in(owner), pid_),
                    visit);
  }

  void add_nccl_range(std::string_view name, const SqlRow& row) {
    std::map<std::string, std::string> payload;
    try {
      if (const Text json = row.text(5)) {
        parse_json(*json, [&](Json& root) {
          root.for_each_field(
              [&](std::string_view key, Json& value) { payload[std::string(key)] = value.text(); });
        });
      }
    } catch (const InputError&) {
      trace_.bad.add("a payload", row.text(5).value_or(""));
    }
    const std::string& id = payload["NCCL communicator ID"];
    if (payload.contains("Rank")) nccl_positions_[id] = as_position(parse_integer(payload["Rank"]));
    const auto position = nccl_positions_.find(id);
    const Message message{symbols_.intern(message_kind("nccl", name)),
                          id.empty() ? no_symbol : symbols_.intern(id),
                          position == nccl_positions_.end() ? -1 : position->second,
                          name == "ncclSend" ? as_position(parse_integer(payload["Peer rank"])) : -1,
                          parse_real(payload["Message size [bytes]"]).value_or(unknown)};
    trace_.add_nccl_call(
        name, {name.starts_with("nccl:") ? HostCall::Role::encloses_launch : HostCall::Role::precedes_launch,
               row.integer(4), time_in(row, 0), time_in(row, 1), message});
  }

  void read_communicators() {
    if (!database_.has_table("MPI_COMMUNICATORS")) return;
    database_.scan(
        "MPI_COMMUNICATORS",
        {"commHandle", "commUid", "parentHandle", "localRank", "size", "groupRoot", "groupRootUid", "rank"},
        [&](const SqlRow& row) {
          const std::string id =
              row.integer(2) == 0 && (row.integer(4) > 1 || row.integer(3) == row.integer(7))
                  ? std::string(world_communicator)
              : row.is_null(1) ? fmt::format("{}.{}", row.integer(5), row.integer(6))
                               : std::to_string(row.integer(1));
          if (own_rank_ && row.integer(7) != own_rank_) return;
          communicators_[{row.integer(0), row.integer(1)}] = {
              symbols_.intern(mpi_group_name(id)), as_position(integer_in(row, 3)), row.real_or(4, unknown)};
        });
  }

  const Communicator& communicator_of(const SqlRow& row) {
    return communicators_[{row.integer(3), row.integer(4)}];
  }
  Message mpi_message(const SqlRow& row) {
    return {symbols_.intern(row.text(2)), communicator_of(row).group, communicator_of(row).position};
  }
  void add_mpi_call(const SqlRow& row, const Message& message) {
    trace_.add_host_call({HostCall::Role::blocks, 0, time_in(row, 0), time_in(row, 1), message});
  }

  ForeignDatabase& database_;
  int64_t pid_;
  Symbols& symbols_;
  Trace& trace_;
  int64_t origin_ns_ = 0;
  std::optional<int64_t> own_rank_ = mpi_rank_of(database_, pid_);
  std::map<std::string, int32_t> nccl_positions_;
  std::map<std::pair<int64_t, int64_t>, Communicator> communicators_;  // By handle, which MPI reuses, and id.
};

}  // namespace

std::string mpi_group_name(std::string_view communicator) {
  return group_name_of(fmt::format("MPI {}", communicator));
}

std::optional<int64_t> mpi_rank_of(ForeignDatabase& database, int64_t pid) {
  std::optional<int64_t> rank;
  if (!database.has_table("MPI_RANKS")) return rank;
  database.query(fmt::format("SELECT rank FROM MPI_RANKS WHERE {} = {}", pid_in("globalTid"), pid),
                 [&](const SqlRow& row) { rank = integer_in(row, 0); });
  return rank;
}

std::map<int64_t, int32_t> devices_by_ordinal(ForeignDatabase& database, int64_t pid) {
  std::map<int64_t, int32_t> devices;
  if (!database.has_table("TARGET_INFO_CUDA_DEVICE")) return devices;
  database.scan("TARGET_INFO_CUDA_DEVICE", {"cudaId", "gpuId", "pid"}, [&](const SqlRow& row) {
    if (row.integer(2) == pid && !row.is_null(1)) devices[row.integer(0)] = as_position(integer_in(row, 1));
  });
  return devices;
}

void read_events(ForeignDatabase& database, int64_t pid, const NumberPattern& step_pattern, Symbols& symbols,
                 Trace& trace) {
  EventReader reader(database, pid, symbols, trace);
  reader.read_device_work();
  reader.read_ranges(step_pattern);
  reader.read_mpi();
}

}  // namespace rankfold::nsys
