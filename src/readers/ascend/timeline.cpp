#include "readers/ascend/timeline.hpp"

#include <fmt/core.h>

#include "derive/event_log.hpp"
#include "input/foreign_database.hpp"
#include "model/batcher.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"
#include "support/id_map.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

/// Joins by id are made in memory: a scan and a lookup take a fraction of the time of SQL's join.
class TimelineReader {
 public:
  TimelineReader(const DatabaseFiles& files, const RowRequest& request)
      : database_(files), path_(files.main.path), request_(request), calls_(request.symbols) {
    scan("STRING_IDS", {"id", "value"}, [&](const SqlRow& row) {
      const Text text = row.text(1);
      if (text && text->size() <= limits::name_bytes)
        strings_.add(row.integer(0), request.symbols.intern(text));
    });
    marked_steps_ = read_step_ranges(database_);
    ranges_ = StepRanges(marked_steps_, bad_);
  }

  void read_for_modes() {
    read(Stream::kernels, &TimelineReader::read_kernels);
    read(Stream::timeline_messages, &TimelineReader::read_messages);
    read(Stream::runtime_calls, &TimelineReader::read_runtime_calls);
    read(Stream::launched_work, &TimelineReader::read_launched_work);
    read(Stream::dispatches, &TimelineReader::read_dispatches);
    read(Stream::marks, &TimelineReader::read_marks);
    read(Stream::step_ranges, &TimelineReader::read_step_spans);
    read(Stream::frequencies, &TimelineReader::read_frequencies);
  }

  uint64_t derive(const TimelineUse& use, BadValues& bad) {
    const auto report = [&](const char* table, const char* outcome) {
      request_.issues.push_back({IssueCode::missing_table, table, path_, outcome});
    };
    if (!database_.has_table("TASK") || !database_.has_table("COMPUTE_TASK_INFO"))
      report("COMPUTE_TASK_INFO", "it or TASK is absent, so no time counts as computing");
    if (!database_.has_table("COMMUNICATION_OP"))
      report("COMMUNICATION_OP", "the table is absent, so no time counts as communication");
    bad_ = {};
    EventLog log(request_, {.infers_steps = use.infers_steps});
    log.has_only_tasks = true;
    add_tasks(use, log);
    log.bad = bad_;
    const uint64_t count = log.deliver(path_, {});
    bad = log.bad;
    return count;
  }

  void explain(const TimelineUse& use) {
    if (!database_.has_table("TASK") || !database_.has_table("COMPUTE_TASK_INFO")) return;
    EventLog log(request_, {.infers_steps = use.infers_steps});
    add_tasks(use, log, /*with_launches=*/true);
    const Symbol copy = request_.symbols.intern("MEMCPY_ASYNC");
    scan_spans("TASK", {"taskType", "deviceId", "connectionId"},
               [&](const Interval& span, const SqlRow& row) {
                 if (string_in(row, 2) == copy)
                   log.add(on_device(use, {span, Category::copy, copy, device_in(row, 3), row.integer(4)}));
               });
    add_host_calls(log);
    log.deliver(path_, {});
  }

 private:
  static Span on_device(const TimelineUse& use, Span span) {
    if (use.devices.size() == 1 || (!use.devices.empty() && span.track.device < 0))
      span.track.device = use.devices.front();
    return span;
  }

  void add_tasks(const TimelineUse& use, EventLog& log, bool with_launches = false) {
    for (const StepRange& range : use.has_steps ? marked_steps_ : std::vector<StepRange>())
      log.add_step(range);
    for_each_kernel([&](Span kernel) {
      if (!with_launches) kernel.correlation = -1;
      log.add(on_device(use, kernel));
    });
    for_each_message([&](const Span& span, Message message) {
      const Text id = request_.symbols[message.group];
      if (id && !id->empty() && !all_digits(*id)) message.group = request_.symbols.intern(group_name_of(*id));
      calls_.describe(message);
      message.size_bytes = unknown;  // A transfer's row would need its transport.
      log.add(
          on_device(use, {span, span.category, no_symbol, span.track, with_launches ? span.correlation : -1}),
          message);
    });
  }

  void add_host_calls(EventLog& log) {
    constexpr int64_t frame_type = 50003;
    constexpr int64_t range_type = 50004;
    // The process's id is in the upper half.
    const auto thread_in = [](const SqlRow& row) {
      return Track{Track::host, static_cast<uint32_t>(row.integer(2))};
    };
    scan_spans("CANN_API", {"globalTid", "name", "connectionId"},
               [&](const Interval& span, const SqlRow& row) {
                 log.add({span, Category::launch, string_in(row, 3), thread_in(row), row.integer(4)});
               });
    scan_spans("PYTORCH_API", {"globalTid", "name", "type"}, [&](const Interval& span, const SqlRow& row) {
      const Symbol name = string_in(row, 3);
      const std::string_view text = request_.symbols[name].value_or("");
      if (text.starts_with("ProfilerStep#")) return void(log.main_thread = thread_in(row).id);
      const Category category = row.integer(4) == frame_type ? Category::frame
                                : row.integer(4) == range_type || vocabulary::is_range_among_operators(text)
                                    ? Category::annotation
                                    : Category::operation;
      if (name != no_symbol) log.add_context({span, category, name, thread_in(row)});
    });
    const Symbol collection = request_.symbols.intern("Python GC");
    scan_spans("GC_RECORD", {"globalTid"}, [&](const Interval& span, const SqlRow& row) {
      // It holds the interpreter's lock, so it stops the main thread whichever one it runs on.
      log.add_context({span,
                       Category::annotation,
                       collection,
                       {Track::host, log.main_thread.value_or(thread_in(row).id)}});
    });
  }

  template <class Row>
  void read(Stream stream, void (TimelineReader::*read_rows)(Batcher<Row>&)) {
    if (!request_.streams.has(stream)) return;
    const std::string table = lack_of(stream).subject;
    bad_ = {};
    try {
      Batcher<Row> rows(request_.sink, stream);
      (this->*read_rows)(rows);
      rows.flush();
      bad_.report(table, path_, request_.issues);
    } catch (const InputError& error) {
      request_.sink.discard(stream);
      request_.issues.push_back(error.as_issue(table, path_));
    }
  }

  void scan(std::string_view table, const std::vector<std::string_view>& columns, RowVisitor visit) {
    if (database_.has_table(table)) database_.scan(table, columns, visit);
  }

  /// Visits the finished rows. `columns` come after the start and the end.
  void scan_spans(std::string_view table, std::vector<std::string_view> columns, const auto& visit) {
    columns.insert(columns.begin(), {"startNs", "endNs"});
    scan(table, columns, [&](const SqlRow& row) {
      if (const auto span = finished_span_in(row)) visit(*span, row);
    });
  }

  std::optional<Interval> finished_span_in(const SqlRow& row) {
    const int64_t start_ns = row.integer(0);
    const int64_t end_ns = row.integer(1);
    if (is_sound_span(start_ns, end_ns)) return Interval{step_at(start_ns), start_ns, end_ns};
    bad_.add("an event's span", fmt::format("{} to {}", start_ns, end_ns), "so it is left out");
    return std::nullopt;
  }

  Symbol step_at(int64_t time_ns) {
    const StepRanges::Index range = ranges_.containing(time_ns);
    if (range != last_range_ || last_step_ == no_symbol)
      last_step_ = request_.symbols.intern(ranges_.name_of(last_range_ = range));
    return last_step_;
  }

  Symbol string_in(const SqlRow& row, int column) {
    const int64_t id = row.integer(column);
    const Symbol* symbol = id == 0 && row.is_null(column) ? nullptr : strings_.find(id);
    return symbol != nullptr ? *symbol : no_symbol;
  }

  static Track device_in(const SqlRow& row, int column) {
    return {as_device(row.real_or(column, unknown)).value_or(Track::unknown_device)};
  }

  void for_each_kernel(const auto& visit) {
    IdMap<std::array<Symbol, 4>> names;
    scan("COMPUTE_TASK_INFO", {"globalTaskId", "name", "opType", "taskType", "inputShapes"},
         [&](const SqlRow& row) {
           names.add(row.integer(0),
                     {string_in(row, 1), string_in(row, 2), string_in(row, 3), string_in(row, 4)});
         });
    scan("TASK", {"startNs", "endNs", "globalTaskId", "deviceId", "connectionId"}, [&](const SqlRow& row) {
      const auto* own = names.find(row.integer(2));
      if (const auto span = own != nullptr ? finished_span_in(row) : std::nullopt)
        visit(Kernel{{*span, Category::kernel, (*own)[0], device_in(row, 3), row.integer(4)},
                     (*own)[1],
                     (*own)[2],
                     (*own)[3]});
    });
    for (const int64_t id : database_.has_table("TASK") ? names.never_found() : std::vector<int64_t>())
      bad_.add("a compute row's task", std::to_string(id), "which TASK lacks, so it is left out");
  }

  /// The span's correlation is the message's connection.
  void for_each_message(const auto& visit) {
    std::map<int64_t, std::pair<Symbol, double>> types;
    scan("ENUM_HCCL_DATA_TYPE", {"id", "name"}, [&](const SqlRow& row) {
      types[row.integer(0)] = {request_.symbols.intern(row.text(1)),
                               vocabulary::element_bytes(row.text(1).value_or(""))};
    });
    scan_spans("COMMUNICATION_OP",
               {"opName", "opType", "groupName", "dataType", "count", "connectionId", "deviceId"},
               [&](const Interval& span, const SqlRow& row) {
                 const auto type = row.is_null(5) ? types.end() : types.find(row.integer(5));
                 const auto [data_type, element_bytes] =
                     type == types.end() ? std::pair(no_symbol, unknown) : type->second;
                 Message message{{span.step, string_in(row, 2), string_in(row, 4)}};
                 message.kind = calls_.of(message.name).kind;
                 message.call = string_in(row, 3);
                 message.data_type = data_type;
                 message.size_bytes = element_bytes * row.real_or(6, unknown);
                 message.start_ns = span.start_ns;
                 message.end_ns = span.end_ns;
                 visit(Span{span, Category::communication, message.name, device_in(row, 8), row.integer(7)},
                       message);
               });
  }

  void read_kernels(Batcher<Kernel>& rows) {
    for_each_kernel([&](const Kernel& kernel) { rows.add(kernel); });
  }

  void read_messages(Batcher<Message>& rows) {
    for_each_message([&](const Span& /*span*/, const Message& message) { rows.add(message); });
  }

  void read_runtime_calls(Batcher<Span>& rows) {
    scan_spans("CANN_API", {"name"}, [&](const Interval& span, const SqlRow& row) {
      rows.add({span, Category::launch, string_in(row, 2)});
    });
  }

  /// By connection.
  IdMap<Interval> spans_of(std::string_view table) {
    IdMap<Interval> spans;
    scan_spans(table, {"connectionId"}, [&](const Interval& span, const SqlRow& row) {
      if (!row.is_null(2)) spans.add(row.integer(2), span);
    });
    return spans;
  }

  /// By the connection of the runtime's call that each led to.
  IdMap<Interval> framework_calls() {
    IdMap<Interval> by_own_id = spans_of("PYTORCH_API");
    IdMap<Interval> calls;
    scan("CONNECTION_IDS", {"id", "connectionId"}, [&](const SqlRow& row) {
      if (const Interval* call = by_own_id.find(row.integer(0))) calls.add(row.integer(1), *call);
    });
    return calls;
  }

  void read_launched_work(Batcher<Span>& rows) {
    IdMap<Interval> launches = spans_of("CANN_API");
    const auto launched = [&](Interval span, const SqlRow& row) {
      span.step = launches.find_or(row.integer(2), span).step;
      return span;
    };
    IdMap<bool> computes;
    scan("COMPUTE_TASK_INFO", {"globalTaskId"},
         [&](const SqlRow& row) { computes.add(row.integer(0), true); });
    const Symbol copy = request_.symbols.intern("MEMCPY_ASYNC");
    scan_spans("TASK", {"connectionId", "globalTaskId", "taskType"},
               [&](const Interval& span, const SqlRow& row) {
                 if (computes.find(row.integer(3)) != nullptr)
                   rows.add({launched(span, row), Category::kernel});
                 if (string_in(row, 4) == copy) rows.add({span, Category::copy});
               });
    Batcher<Message> messages(request_.sink, Stream::launched_work);
    for_each_message([&](const Span& span, Message message) {
      message.step = launches.find_or(span.correlation, span).step;
      messages.add(message);
    });
    messages.flush();
  }

  void read_dispatches(Batcher<Dispatch>& rows) {
    IdMap<Interval> runtime = spans_of("CANN_API");
    IdMap<Interval> framework = framework_calls();
    scan_spans("TASK", {"connectionId", "taskType"}, [&](const Interval& span, const SqlRow& row) {
      const Interval call = runtime.find_or(row.integer(2), {});
      rows.add({span, string_in(row, 3), call.start_ns, call.end_ns,
                framework.find_or(row.integer(2), {}).end_ns});
    });
  }

  void read_marks(Batcher<Mark>& rows) {
    constexpr int64_t range_type = 2;
    constexpr int64_t mark_type = 3;
    constexpr int64_t no_connection = UINT32_MAX;
    if (!database_.has_table("MSTX_EVENTS")) return;
    IdMap<Interval> tasks = spans_of("TASK");
    IdMap<Interval> framework = framework_calls();
    std::vector<Mark> marks;
    scan("MSTX_EVENTS", {"startNs", "endNs", "eventType", "connectionId", "message", "globalTid"},
         [&](const SqlRow& row) {
           const bool is_range = row.integer(2) == range_type && row.integer(3) != no_connection;
           if (!is_range && row.integer(2) != mark_type) return;
           const int64_t start_ns = row.integer(0);
           const int64_t end_ns = row.integer(is_range ? 1 : 0);
           if (start_ns <= 0 || end_ns < start_ns)
             return bad_.add("a mark's start", std::to_string(start_ns), "so it is left out");
           const Interval task = tasks.find_or(row.integer(3), {});
           marks.push_back({{step_at(start_ns), start_ns, end_ns},
                            string_in(row, 4),
                            is_range,
                            row.integer(5),
                            framework.find_or(row.integer(3), {}).start_ns,
                            task.start_ns,
                            task.end_ns});
         });
    std::stable_sort(marks.begin(), marks.end(),
                     [](const Mark& a, const Mark& b) { return a.start_ns < b.start_ns; });
    for (const Mark& mark : marks) rows.add(mark);
  }

  void read_step_spans(Batcher<Span>& rows) {
    scan_spans("STEP_TIME", {}, [&](const Interval& span, const SqlRow& /*row*/) {
      rows.add({span, Category::step});
    });
  }

  void read_frequencies(Batcher<Sample>& rows) {
    scan("AICORE_FREQ", {"freq", "timestampNs"}, [&](const SqlRow& row) {
      if (const auto mhz = integer_in(row, 0)) rows.add({row.integer(1), static_cast<double>(*mhz)});
    });
  }

  ForeignDatabase database_;
  const std::string& path_;
  const RowRequest& request_;
  CallReader calls_;
  IdMap<Symbol> strings_;
  std::vector<StepRange> marked_steps_;
  StepRanges ranges_;
  StepRanges::Index last_range_ = StepRanges::none;
  Symbol last_step_ = no_symbol;
  BadValues bad_;
};

}  // namespace

void read_timeline_rows(const DatabaseFiles& files, const RowRequest& request) {
  try {
    TimelineReader(files, request).read_for_modes();
  } catch (const InputError& error) {
    for (const Stream stream : timeline_streams.members()) request.sink.discard(stream);
    request.issues.push_back(error.as_issue("timeline", files.main.path));
  }
}

uint64_t derive_from_timeline(const DatabaseFiles& files, const TimelineUse& use, const RowRequest& request,
                              BadValues& bad) {
  return TimelineReader(files, request).derive(use, bad);
}

void explain_timeline(const DatabaseFiles& files, const TimelineUse& use, const RowRequest& request) {
  try {
    TimelineReader(files, request).explain(use);
  } catch (const InputError& error) {
    for (const Stream stream : request.streams.members()) request.sink.discard(stream);
    request.issues.push_back(error.as_issue("timeline for the budget", files.main.path));
    request.issues.back().severity = Severity::notice;
  }
}

std::vector<StepRange> read_step_ranges(ForeignDatabase& database) {
  std::vector<StepRange> ranges;
  if (!database.has_table("STEP_TIME")) return ranges;
  database.scan("STEP_TIME", {"startNs", "endNs", "id"}, [&](const SqlRow& row) {
    // A step that never ended still holds the work that began after it did.
    const StepRange range{row.integer(0), std::max(row.integer(0), row.integer(1)),
                          integer_in(row, 2).value_or(-1)};
    if (range.number >= 0 && is_sound_span(range.start_ns, range.end_ns)) ranges.push_back(range);
  });
  return ranges;
}

Lack lack_of(Stream stream) {
  const auto lack = [](const char* table, std::string_view option) {
    return Lack{table, fmt::format("profile with export_type Db and {}", option)};
  };
  switch (stream) {
    case Stream::kernels:
      return lack("COMPUTE_TASK_INFO", "profiler_level Level1 or higher (msprof: --task-time=l1)");
    case Stream::timeline_messages:
      return lack("COMMUNICATION_OP", "profiler_level Level1 or higher (msprof: --task-time=l1)");
    case Stream::runtime_calls:
      return lack("CANN_API", "profiler_level Level1 or higher (msprof: --ascendcl=on --runtime-api=on)");
    case Stream::marks:
      return lack("MSTX_EVENTS", "mstx=True, or msprof_tx=True in older versions (msprof: --msproftx=on)");
    case Stream::frequencies:
      return lack("AICORE_FREQ", "the NPU activity at profiler_level Level1 or higher");
    case Stream::step_ranges:
      return lack("STEP_TIME", "a schedule");
    default:
      return lack("TASK", "the NPU activity at profiler_level Level0 or higher (msprof: --task-time=on)");
  }
}

}  // namespace rankfold::ascend
