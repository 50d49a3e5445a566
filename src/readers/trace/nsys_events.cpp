#include "readers/trace/nsys_events.hpp"

#include <fmt/format.h>

#include "model/limits.hpp"
#include "readers/trace/nsys_payloads.hpp"
#include "readers/trace/operator_flops.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/mpi_calls.hpp"

namespace rankfold::nsys {

std::optional<std::string_view> export_table_of(const ForeignDatabase& database) {
  for (const std::string_view name : {"META_DATA_EXPORT", "EXPORT_META_DATA"}) {
    if (database.has_table(name)) return name;
  }
  return std::nullopt;
}

namespace {

int32_t as_position(std::optional<int64_t> number) {
  return number >= 0 && number <= INT32_MAX ? static_cast<int32_t>(number.value_or(0)) : -1;
}

class EventReader {
 public:
  EventReader(ForeignDatabase& database, int64_t pid, Symbols& symbols, EventLog& log)
      : database_(database), pid_(pid), symbols_(symbols), log_(log) {
    std::map<std::string, std::string> parameters;
    database.scan(export_table_of(database).value_or(""), {"name", "value"}, [&](const SqlRow& row) {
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
    for (const auto& [table, category] : {std::pair{"CUPTI_ACTIVITY_KIND_KERNEL", Category::kernel},
                                          {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", Category::kernel},
                                          {"CUPTI_ACTIVITY_KIND_MEMCPY", Category::copy},
                                          {"CUPTI_ACTIVITY_KIND_MEMSET", Category::copy}}) {
      // By default a CUDA graph is one row, without its kernels.
      const std::string_view unnamed = category == Category::copy ? "copy" : "CUDA graph";
      select(table, "globalPid", {"correlationId", "deviceId", "@shortName", "streamId", "@demangledName"},
             [&, kind = category](const SqlRow& row) {
               const auto device = devices.find(row.integer(3));
               const Track track{device != devices.end() ? device->second : as_position(integer_in(row, 3)),
                                 static_cast<uint32_t>(row.integer(5))};
               // The short name has no namespace, and is the same for all instances of a template.
               const std::string_view name = row.text(6).value_or(row.text(4).value_or(unnamed));
               log_.add({interval_in(row), kind, symbols_.intern(name.substr(0, limits::name_bytes / 4)),
                         track, integer_in(row, 2).value_or(-1)});
             });
    }
    select("CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid", {"correlationId", "globalTid", "@nameId"},
           [&](const SqlRow& row) {
             log_.add({interval_in(row), Category::launch, symbols_.intern(row.text(4)), thread_in(row, 3),
                       row.integer(2)});
           });
  }

  /// An event may be recorded again and again, and a wait is for the last record before it.
  void read_stream_waits() {
    constexpr int stream_wait_event = 2;
    constexpr std::string_view records = "CUPTI_ACTIVITY_KIND_CUDA_EVENT";
    if (!log_.wants(Stream::traced_graph) || !database_.has_table(records) ||
        !database_.has_column(records, "globalPid"))
      return;
    std::map<std::pair<int64_t, int64_t>, uint32_t> streams;  // By event, and the record's correlation.
    database_.query(fmt::format("SELECT eventId, correlationId, streamId FROM {} WHERE {} = {}", records,
                                pid_in("globalPid"), pid_),
                    [&](const SqlRow& row) {
                      streams[{row.integer(0), row.integer(1)}] = row.integer(2);
                    });
    select("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "globalPid",
           {"syncType", "eventId", "correlationId", "streamId"}, [&](const SqlRow& row) {
             const auto later = streams.lower_bound({row.integer(3), row.integer(4)});
             if (row.integer(2) != stream_wait_event || later == streams.begin()) return;
             const auto& [record, stream] = *std::prev(later);
             if (record.first == row.integer(3))
               log_.add_stream_wait(row.integer(4), row.integer(5), stream, record.second);
           });
  }

  void read_ranges() {
    NcclPayloads payloads(database_, symbols_);
    select(
        "NVTX_EVENTS", "globalTid", {"text", "@textId", "globalTid", "domainId", "jsonText", "binaryData"},
        [&](const SqlRow& row) {
          if (row.is_null(1)) return;
          std::string_view name =
              row.text(2).value_or(row.text(3).value_or("")).substr(0, limits::name_bytes / 4);
          // PyTorch's emit_nvtx writes "aten::mm, seq = 7, op_id = 9, sizes = [[8, 4], [4, 2]], ...".
          const auto field = [whole = name](std::string_view key, std::string_view end) {
            const size_t place = whole.find(key);
            const std::string_view rest =
                place == std::string_view::npos ? "" : whole.substr(place + key.size());
            return rest.substr(0, rest.find(end));
          };
          name = name.substr(0, std::min({name.find(", op_id"), name.find(", seq"), name.find(", sizes")}));
          const Span range{
              interval_in(row), name.starts_with("aten::") ? Category::operation : Category::annotation,
              symbols_.intern(name), thread_in(row, 4), parse_integer(field(", seq = ", ",")).value_or(-1)};
          flops_.add(range, {.shapes = field(", sizes = ", ", input_op_ids")}, symbols_, log_);
          if (range.category == Category::annotation && database_.has_table("MPI_RANKS"))
            regions_.push_back(range);
          const NcclPayloads::Range cells{name, row.integer(5), row.text(6), row.text(7)};
          const bool is_plugins = payloads.is_plugins_call(cells);
          if (!is_plugins && !name.starts_with("nccl")) return log_.add(range);
          const Symbol call = is_plugins ? symbols_.intern(fmt::format("nccl{}", name)) : range.name;
          if (const auto stated = payloads.message_of(cells, log_.bad))
            log_.add({range, range.category, call, range.track}, *stated);
        });
  }

  void read_mpi() {
    read_communicators();
    std::vector<MpiCall> calls;
    select("MPI_P2P_EVENTS", "globalTid",
           {"@textId", "globalTid", "commHandle", "commUid", "requestHandle", "size", "remoteRank", "tag"},
           [&](const SqlRow& row) { calls.push_back(point_to_point_call(row)); });
    select("MPI_COLLECTIVES_EVENTS", "globalTid",
           {"@textId", "globalTid", "commHandle", "commUid", "requestHandle", "size", "recvSize"},
           [&](const SqlRow& row) { calls.push_back(collective_call(row)); });
    select("MPI_START_WAIT_EVENTS", "globalTid", {"@textId", "globalTid", "requestHandle"},
           [&](const SqlRow& row) {
             calls.push_back({mpi_message(row), thread_in(row, 3).id, row.integer(4)});
             calls.back().message.group = symbols_.intern(mpi_group_name(world_communicator));
           });
    select("MPI_OTHER_EVENTS", "globalTid", {"@textId", "globalTid"}, [&](const SqlRow& row) {
      calls.push_back({mpi_message(row), thread_in(row, 3).id, 0, false});
      // A run that was captured to its end may lack the end of that call.
      calls.back().message.end_ns = std::max(calls.back().message.end_ns, calls.back().message.start_ns);
    });
    sort_by(calls, [](const MpiCall& own) { return own.message.start_ns; });
    add_totals(calls);
    deliver(calls);
  }

 private:
  struct MpiCall {
    Message message;
    uint32_t thread = 0;
    int64_t request = 0;
    bool is_message = true;
  };
  struct Communicator {
    Symbol group = no_symbol;
    int32_t position = -1;
    double size = unknown;
  };

  static int64_t bounded(int64_t time_ns) { return std::clamp(time_ns, -(INT64_MAX / 4), INT64_MAX / 4); }
  [[nodiscard]] int64_t time_in(const SqlRow& row, int column) const {
    return row.is_null(column) ? 0 : origin_ns_ + bounded(row.integer(column));
  }

  [[nodiscard]] Interval interval_in(const SqlRow& row) const {
    return {no_symbol, time_in(row, 0), time_in(row, 1)};
  }
  static Track thread_in(const SqlRow& row, int column) {
    return {Track::host, static_cast<uint32_t>(row.integer(column) & 0xffffff)};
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
    return communicators_[{row.integer(4), row.integer(5)}];
  }
  Message mpi_message(const SqlRow& row) {
    return {.kind = vocabulary::message_kind(row.text(2).value_or("")),
            .waited_in = mpi_function_named(row.text(2).value_or("")),
            .call = symbols_.intern(row.text(2)),
            .start_ns = time_in(row, 0),
            .end_ns = time_in(row, 1)};
  }
  MpiCall call_in_communicator(const SqlRow& row) {
    MpiCall call{mpi_message(row), thread_in(row, 3).id, row.integer(6)};
    call.message.group = communicator_of(row).group;
    call.message.position = communicator_of(row).position;
    return call;
  }

  MpiCall point_to_point_call(const SqlRow& row) {
    MpiCall call = call_in_communicator(row);
    Message& message = call.message;
    const std::string_view name = row.text(2).value_or("");
    // MPI_Sendrecv makes two rows, of which the send has no length. An Irecv's size is its buffer's.
    if (message.kind == MessageKind::send_receive)
      message.kind = message.duration_ns() == 0 ? MessageKind::send : MessageKind::receive;
    if (message.kind == MessageKind::send || !name.starts_with("MPI_I"))
      message.size_bytes = row.real_or(7, unknown);
    message.peer_position = as_position(integer_in(row, 8));
    message.tag = as_position(integer_in(row, 9));
    return call;
  }

  /// Sizes are recorded times the communicator's, but for what a rooted call's other side moves.
  MpiCall collective_call(const SqlRow& row) {
    MpiCall call = call_in_communicator(row);
    const MessageKind kind = call.message.kind;
    const std::string_view name = row.text(2).value_or("");
    if (kind == MessageKind::broadcast || (kind == MessageKind::scatter && !name.ends_with('v'))) {
      call.message.size_bytes = row.real_or(8, unknown);
    } else if (kind > MessageKind::other && kind <= MessageKind::barrier) {
      call.message.size_bytes = row.real_or(7, unknown) / communicator_of(row).size;
    }
    return call;
  }

  /// MPI_Sendrecv makes two rows, and MPI_Waitall and MPI_Startall one for each request.
  static bool are_one_call(const MpiCall& a, const MpiCall& b) {
    return std::tie(a.message.call, a.thread, a.message.start_ns) ==
           std::tie(b.message.call, b.thread, b.message.start_ns);
  }

  void add_totals(const std::vector<MpiCall>& rows) {
    sort_items(regions_, [](auto& a, auto& b) {
      return std::tie(a.start_ns, b.end_ns) < std::tie(b.start_ns, a.end_ns);
    });
    std::map<uint32_t, std::vector<const Span*>> open_regions;  // By thread.
    auto region = regions_.begin();
    for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
      Interval time{no_symbol, first->message.start_ns, 0};
      double size_bytes = unknown;
      for (; end != rows.end() && are_one_call(*first, *end); ++end) {
        time.end_ns = std::max(time.end_ns, end->message.end_ns);
        if (end->message.kind != MessageKind::receive) accumulate(size_bytes, end->message.size_bytes);
      }
      if (!is_known(size_bytes) && is_exchange(*first)) size_bytes = first->message.size_bytes;
      for (; region != regions_.end() && region->start_ns <= time.start_ns; ++region)
        open_regions[region->track.id].push_back(&*region);
      std::vector<const Span*>& open = open_regions[first->thread];
      while (!open.empty() && open.back()->end_ns < time.end_ns) open.pop_back();
      log_.mpi.add(first->message.call, open.empty() ? no_symbol : open.back()->name, time, size_bytes);
    }
  }

  [[nodiscard]] bool is_exchange(const MpiCall& row) const {
    return symbols_[row.message.call].value_or("").starts_with("MPI_Sendrecv");
  }

  void deliver(const std::vector<MpiCall>& rows) {
    MpiCalls calls;
    std::map<int64_t, Message> persistent;
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      const auto& [message, thread, request, is_message] = *row;
      if (!is_message) continue;
      const std::string_view name = symbols_[message.call].value_or("");
      calls.thread = thread;
      // Where its send has the peer, the tag and the size of its receive, one row stands for both.
      if (message.kind == MessageKind::receive && is_exchange(*row) &&
          (row == rows.begin() || !are_one_call(*row, row[-1])) &&
          (row + 1 == rows.end() || !are_one_call(*row, row[1]))) {
        Message send = message;
        std::tie(send.kind, send.end_ns) = std::pair(MessageKind::send, send.start_ns);
        calls.add(send);
      }
      if (name.ends_with("_init")) {
        persistent[request] = message;
      } else if (message.kind == MessageKind::wait) {
        calls.add_wait(message);
        calls.complete(request);
      } else if (!name.starts_with("MPI_Start")) {
        calls.add(message, request != 0 ? std::optional<MpiCalls::Request>(request) : std::nullopt);
      } else if (const auto made = persistent.find(request); made != persistent.end()) {
        std::tie(made->second.start_ns, made->second.end_ns) = std::pair(message.start_ns, message.end_ns);
        calls.add(made->second, request);
      }
    }
    calls.deliver(log_, symbols_);
  }

  ForeignDatabase& database_;
  int64_t pid_;
  Symbols& symbols_;
  EventLog& log_;
  int64_t origin_ns_ = 0;
  FlopCounter flops_;
  std::vector<Span> regions_;
  std::optional<int64_t> own_rank_ = mpi_rank_of(database_, pid_);
  std::map<std::pair<int64_t, int64_t>, Communicator> communicators_;  // By handle, which MPI reuses, and id.
};

}  // namespace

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

void read_events(ForeignDatabase& database, int64_t pid, Symbols& symbols, EventLog& log) {
  EventReader reader(database, pid, symbols, log);
  reader.read_device_work();
  reader.read_stream_waits();
  reader.read_ranges();
  reader.read_mpi();
}

}  // namespace rankfold::nsys
