#include "readers/ascend/timeline_tables.hpp"

#include <fmt/format.h>

#include "model/limits.hpp"
#include "readers/ascend/marked_messages.hpp"
#include "readers/ascend/timeline.hpp"

namespace rankfold::ascend {

TimelineTables::TimelineTables(const DatabaseFiles& files, const RowRequest& request)
    : database(files),
      path(files.main.path),
      request(request),
      calls(request.symbols),
      task_rows_(wants_several(
          {Stream::kernels, Stream::launched_work, Stream::dispatches, Stream::marks, Stream::tasks})),
      runtime_calls_(wants_several({Stream::runtime_calls, Stream::launched_work, Stream::dispatches})) {
  scan("STRING_IDS", {"id", "value"}, [&](const SqlRow& row) {
    const Text text = row.text(1);
    if (!text || text->size() > limits::name_bytes) return;
    strings_.add(row.integer(0), request.symbols.intern(text));
    names_modules = names_modules || vocabulary::module_named(*text);
  });
  marked_steps = read_step_ranges(database);
  ranges_ = StepRanges(marked_steps, bad);
}

void TimelineTables::guarded(Stream stream, FunctionRef<void()> read_rows) {
  if (!request.streams.has(stream)) return;
  const std::string table = lack_of(stream).subject;
  bad = {};
  try {
    read_rows();
    bad.report(table, path, request.issues);
  } catch (const InputError& error) {
    request.sink.discard(stream);
    request.issues.push_back(error.as_issue(table, path));
  }
}

bool TimelineTables::wants_several(StreamSet streams) const {
  const auto members = streams.members();
  return std::count_if(members.begin(), members.end(), [&](Stream one) { return request.streams.has(one); }) >
         1;
}

std::optional<Interval> TimelineTables::finished_span_in(const SqlRow& row) {
  const Interval span = span_in(row);
  return is_finished(span) ? std::optional(span) : std::nullopt;
}

bool TimelineTables::is_finished(const Interval& span) {
  if (is_sound_span(span.start_ns, span.end_ns)) return true;
  bad.add("an event's span", fmt::format("{} to {}", span.start_ns, span.end_ns), "so it is left out");
  return false;
}

Symbol TimelineTables::step_at(int64_t time_ns) {
  const StepRanges::Index range = ranges_.containing(time_ns);
  if (range != last_range_ || last_step_ == no_symbol)
    last_step_ = request.symbols.intern(ranges_.name_of(last_range_ = range));
  return last_step_;
}

void TimelineTables::for_each_task_row(FunctionRef<void(const TaskRow&)> visit) {
  const auto read = [&](FunctionRef<void(const TaskRow&)> add) {
    std::vector<std::string_view> columns{"startNs",  "endNs",        "taskType",
                                          "deviceId", "globalTaskId", "connectionId"};
    const bool is_detailed = request.streams.has(Stream::tasks);
    if (is_detailed) columns.insert(columns.end(), {"modelId", "streamId", "contextId", "taskId"});
    scan("TASK", columns, [&](const SqlRow& row) {
      const auto detail = [&](int column) { return is_detailed ? number_or_none(row, column) : -1; };
      add({span_in(row), string_in(row, 2), device_in(row, 3), row.integer(4), number_or_none(row, 5),
           detail(6), detail(7), detail(8), detail(9)});
    });
  };
  task_rows_.for_each(read, visit);
}

void TimelineTables::for_each_runtime_call(FunctionRef<void(const RuntimeCall&)> visit) {
  const auto read = [&](FunctionRef<void(const RuntimeCall&)> add) {
    IdMap<Symbol> layers;
    scan("ENUM_API_TYPE", {"id", "name"},
         [&](const SqlRow& row) { layers.add(row.integer(0), request.symbols.intern(row.text(1))); });
    scan("CANN_API", {"startNs", "endNs", "name", "type", "connectionId"}, [&](const SqlRow& row) {
      add({{span_in(row), Category::launch, string_in(row, 2), {}, number_or_none(row, 4)},
           layers.find_or(row.integer(3), no_symbol)});
    });
  };
  runtime_calls_.for_each(read, [&](const RuntimeCall& call) {
    if (is_finished(call)) visit(call);
  });
}

void TimelineTables::for_each_kernel(FunctionRef<void(const Kernel&)> visit) {
  IdMap<std::array<Symbol, 4>> names;
  scan("COMPUTE_TASK_INFO", {"globalTaskId", "name", "opType", "taskType", "inputShapes"},
       [&](const SqlRow& row) {
         names.add(row.integer(0),
                   {string_in(row, 1), string_in(row, 2), string_in(row, 3), string_in(row, 4)});
       });
  for_each_task_row([&](const TaskRow& task) {
    const auto* own = names.find(task.key);
    if (own == nullptr || !is_finished(task)) return;
    const auto& [name, type, engine, input_shapes] = *own;
    visit({{task, Category::kernel, name, task.track, task.connection}, type, engine, input_shapes});
  });
  for (const int64_t id : database.has_table("TASK") ? names.never_found() : std::vector<int64_t>())
    bad.add("a compute row's task", std::to_string(id), "which TASK lacks, so it is left out");
}

void TimelineTables::for_each_message(FunctionRef<void(const Span&, const Message&)> visit) {
  for (const MarkedMessage& message : marked_messages(*this))
    visit({{message.step, message.start_ns, message.end_ns},
           Category::communication,
           message.name,
           {Track::unknown_device},
           message.connection},
          message);
  std::map<int64_t, std::pair<Symbol, double>> types;
  scan("ENUM_HCCL_DATA_TYPE", {"id", "name"}, [&](const SqlRow& row) {
    types[row.integer(0)] = {request.symbols.intern(row.text(1)),
                             vocabulary::element_bytes(row.text(1).value_or(""))};
  });
  scan_spans(
      "COMMUNICATION_OP", {"opName", "opType", "groupName", "dataType", "count", "connectionId", "deviceId"},
      [&](const Interval& span, const SqlRow& row) {
        const auto type = row.is_null(5) ? types.end() : types.find(row.integer(5));
        const auto [data_type, element_bytes] =
            type == types.end() ? std::pair(no_symbol, unknown) : type->second;
        Message message{{span.step, string_in(row, 2), string_in(row, 4)}};
        message.kind = calls.of(message.name).kind;
        message.call = string_in(row, 3);
        message.data_type = data_type;
        message.size_bytes = element_bytes * row.real_or(6, unknown);
        message.start_ns = span.start_ns;
        message.end_ns = span.end_ns;
        visit(Span{span, Category::communication, message.name, device_in(row, 8), row.integer(7)}, message);
      });
}

IdMap<Interval> TimelineTables::task_spans() {
  IdMap<Interval> spans;
  for_each_task_row([&](const TaskRow& task) {
    if (is_finished(task) && task.connection >= 0) spans.add(task.connection, task);
  });
  return spans;
}

void TimelineTables::for_each_connection(FunctionRef<void(int64_t, const Span&)> visit) {
  // Both are absent from a profile without a framework.
  if (database.has_table("PYTORCH_API") != database.has_table("CONNECTION_IDS") &&
      !std::exchange(has_reported_half_a_join_, true)) {
    request.issues.push_back(
        {IssueCode::missing_table, database.has_table("PYTORCH_API") ? "CONNECTION_IDS" : "PYTORCH_API", path,
         "so no kernel can be linked to its operator or module; export the profile again", Severity::warning,
         std::nullopt, true});
  }
  IdMap<Span> by_own_id;
  scan_spans(
      "PYTORCH_API", {"connectionId", "name", "globalTid"}, [&](const Interval& span, const SqlRow& row) {
        if (!row.is_null(2))
          by_own_id.add(row.integer(2),
                        {span, Category::operation, string_in(row, 3), thread_in(row, 4), row.integer(2)});
      });
  scan("CONNECTION_IDS", {"id", "connectionId"}, [&](const SqlRow& row) {
    if (const Span* call = by_own_id.find(row.integer(0))) visit(row.integer(1), *call);
  });
}

IdMap<Span>& TimelineTables::framework_calls() {
  if (framework_calls_) return *framework_calls_;
  IdMap<Span> all;
  for_each_connection([&](int64_t connection, const Span& call) { all.add(connection, call); });
  return framework_calls_.emplace(std::move(all));
}

}  // namespace rankfold::ascend
