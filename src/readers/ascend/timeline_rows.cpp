#include "readers/ascend/timeline_rows.hpp"

#include <fmt/core.h>

#include "input/foreign_database.hpp"
#include "model/batcher.hpp"
#include "model/limits.hpp"
#include "model/names.hpp"
#include "model/step_windows.hpp"
#include "support/id_map.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

/// Of "FP16" and the like.
double element_bytes_of(std::string_view type) {
  return parse_real(type.substr(std::min(type.size(), type.find_first_of("0123456789")))).value_or(unknown) /
         8;
}

/// Joins by id are made in memory: a scan and a lookup take a fraction of the time of SQL's join.
class TimelineReader {
 public:
  TimelineReader(const DatabaseFiles& files, const ReadRequest& request)
      : database_(files), path_(files.main.path), request_(request) {
    scan("STRING_IDS", {"id", "value"}, [&](const SqlRow& row) {
      const Text text = row.text(1);
      if (text && text->size() <= limits::name_bytes)
        strings_.add(row.integer(0), request.symbols.intern(text));
    });
    scan("STEP_TIME", {"startNs", "endNs", "id"}, [&](const SqlRow& row) {
      windows_.add({row.integer(0), row.integer(1), row.integer(2)});
    });
  }

  void run() {
    read<Kernel>(&TimelineReader::read_kernels);
    read<Collective>(&TimelineReader::read_collectives);
    read<ApiCall>(&TimelineReader::read_api_calls);
    read<LaunchedWork>(&TimelineReader::read_launched_work);
    read<Dispatch>(&TimelineReader::read_dispatches);
    read<Mark>(&TimelineReader::read_marks);
    read<HostStep>(&TimelineReader::read_host_steps);
    read<Frequency>(&TimelineReader::read_frequencies);
  }

 private:
  template <class Row>
  void read(void (TimelineReader::*read_rows)(Batcher<Row>&)) {
    if (!request_.streams.has(Row::stream)) return;
    const std::string table = lack_of(Row::stream).subject;
    bad_ = {};
    try {
      Batcher<Row> rows(request_.sink);
      (this->*read_rows)(rows);
      rows.flush();
      bad_.report(table, path_, request_.issues);
    } catch (const InputError& error) {
      request_.sink.discard(Row::stream);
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
      const int64_t start_ns = row.integer(0);
      const int64_t end_ns = row.integer(1);
      if (is_sound_span(start_ns, end_ns)) return visit(Span{step_at(start_ns), start_ns, end_ns}, row);
      bad_.add("an event's span", fmt::format("{} to {}", start_ns, end_ns), "so it is left out");
    });
  }

  Symbol step_at(int64_t time_ns) {
    const StepWindows::Window* window = windows_.containing(time_ns);
    if (window != last_window_ || last_step_ == no_symbol)
      last_step_ = request_.symbols.intern(windows_.name_of(last_window_ = window));
    return last_step_;
  }

  Symbol string_in(const SqlRow& row, int column) {
    const int64_t id = row.integer(column);
    const Symbol* symbol = id == 0 && row.is_null(column) ? nullptr : strings_.find(id);
    return symbol != nullptr ? *symbol : no_symbol;
  }

  void read_kernels(Batcher<Kernel>& rows) {
    IdMap<std::array<Symbol, 4>> names;
    scan("COMPUTE_TASK_INFO", {"globalTaskId", "name", "opType", "taskType", "inputShapes"},
         [&](const SqlRow& row) {
           names.add(row.integer(0),
                     {string_in(row, 1), string_in(row, 2), string_in(row, 3), string_in(row, 4)});
         });
    scan_spans("TASK", {"globalTaskId"}, [&](const Span& span, const SqlRow& row) {
      if (const auto* own = names.find(row.integer(2)))
        rows.add({span, (*own)[0], (*own)[1], (*own)[2], (*own)[3]});
    });
    for (const int64_t id : names.never_found())
      bad_.add("a compute row's task", std::to_string(id), "which TASK lacks, so it is left out");
  }

  void read_collectives(Batcher<Collective>& rows) {
    std::map<int64_t, std::pair<Symbol, double>> types;
    scan("ENUM_HCCL_DATA_TYPE", {"id", "name"}, [&](const SqlRow& row) {
      types[row.integer(0)] = {request_.symbols.intern(row.text(1)),
                               element_bytes_of(row.text(1).value_or(""))};
    });
    scan_spans("COMMUNICATION_OP", {"opName", "opType", "groupName", "dataType", "count"},
               [&](const Span& span, const SqlRow& row) {
                 const auto type = row.is_null(5) ? types.end() : types.find(row.integer(5));
                 const auto [data_type, element_bytes] =
                     type == types.end() ? std::pair(no_symbol, unknown) : type->second;
                 rows.add({span, string_in(row, 2), string_in(row, 3), string_in(row, 4), data_type,
                           element_bytes * row.real_or(6, unknown)});
               });
  }

  void read_api_calls(Batcher<ApiCall>& rows) {
    scan_spans("CANN_API", {"name"}, [&](const Span& span, const SqlRow& row) {
      rows.add({span, string_in(row, 2)});
    });
  }

  /// By connection.
  IdMap<Span> spans_of(std::string_view table) {
    IdMap<Span> spans;
    scan_spans(table, {"connectionId"}, [&](const Span& span, const SqlRow& row) {
      if (!row.is_null(2)) spans.add(row.integer(2), span);
    });
    return spans;
  }

  /// By the connection of the runtime's call that each led to.
  IdMap<Span> framework_calls() {
    IdMap<Span> by_own_id = spans_of("PYTORCH_API");
    IdMap<Span> calls;
    scan("CONNECTION_IDS", {"id", "connectionId"}, [&](const SqlRow& row) {
      if (const Span* call = by_own_id.find(row.integer(0))) calls.add(row.integer(1), *call);
    });
    return calls;
  }

  void read_launched_work(Batcher<LaunchedWork>& rows) {
    IdMap<Span> launches = spans_of("CANN_API");
    const auto launched = [&](Span span, const SqlRow& row) {
      span.step = launches.find_or(row.integer(2), span).step;
      return span;
    };
    IdMap<bool> computes;
    scan("COMPUTE_TASK_INFO", {"globalTaskId"},
         [&](const SqlRow& row) { computes.add(row.integer(0), true); });
    const Symbol copy = request_.symbols.intern("MEMCPY_ASYNC");
    scan_spans("TASK", {"connectionId", "globalTaskId", "taskType"},
               [&](const Span& span, const SqlRow& row) {
                 if (computes.find(row.integer(3)) != nullptr)
                   rows.add({launched(span, row), Activity::compute});
                 if (string_in(row, 4) == copy) rows.add({span, Activity::memory});
               });
    scan_spans(
        "COMMUNICATION_OP", {"connectionId", "opName", "groupName"},
        [&](const Span& span, const SqlRow& row) {
          rows.add({launched(span, row), Activity::communication, string_in(row, 3), string_in(row, 4)});
        });
  }

  void read_dispatches(Batcher<Dispatch>& rows) {
    IdMap<Span> runtime = spans_of("CANN_API");
    IdMap<Span> framework = framework_calls();
    scan_spans("TASK", {"connectionId", "taskType"}, [&](const Span& span, const SqlRow& row) {
      const Span call = runtime.find_or(row.integer(2), {});
      rows.add({span, string_in(row, 3), call.start_ns, call.end_ns,
                framework.find_or(row.integer(2), {}).end_ns});
    });
  }

  void read_marks(Batcher<Mark>& rows) {
    constexpr int64_t range_type = 2;
    constexpr int64_t mark_type = 3;
    constexpr int64_t no_connection = UINT32_MAX;
    if (!database_.has_table("MSTX_EVENTS")) return;
    IdMap<Span> tasks = spans_of("TASK");
    IdMap<Span> framework = framework_calls();
    std::vector<Mark> marks;
    scan("MSTX_EVENTS", {"startNs", "endNs", "eventType", "connectionId", "message", "globalTid"},
         [&](const SqlRow& row) {
           const bool is_range = row.integer(2) == range_type && row.integer(3) != no_connection;
           if (!is_range && row.integer(2) != mark_type) return;
           const int64_t start_ns = row.integer(0);
           const int64_t end_ns = row.integer(is_range ? 1 : 0);
           if (start_ns <= 0 || end_ns < start_ns)
             return bad_.add("a mark's start", std::to_string(start_ns), "so it is left out");
           const Span task = tasks.find_or(row.integer(3), {});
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

  void read_host_steps(Batcher<HostStep>& rows) {
    scan_spans("STEP_TIME", {}, [&](const Span& span, const SqlRow& /*row*/) { rows.add({span}); });
  }

  void read_frequencies(Batcher<Frequency>& rows) {
    scan("AICORE_FREQ", {"freq"}, [&](const SqlRow& row) {
      if (const auto mhz = integer_in(row, 0)) rows.add({*mhz});
    });
  }

  ForeignDatabase database_;
  const std::string& path_;
  const ReadRequest& request_;
  IdMap<Symbol> strings_;
  StepWindows windows_;
  const StepWindows::Window* last_window_ = nullptr;
  Symbol last_step_ = no_symbol;
  BadValues bad_;
};

}  // namespace

void read_timeline_rows(const DatabaseFiles& files, const ReadRequest& request) {
  try {
    TimelineReader(files, request).run();
  } catch (const InputError& error) {
    for (const Stream stream : timeline_streams.members()) request.sink.discard(stream);
    request.issues.push_back(error.as_issue("timeline", files.main.path));
  }
}

Lack lack_of(Stream stream) {
  const auto lack = [](const char* table, std::string_view option) {
    return Lack{table, fmt::format("profile with export_type Db and {}", option)};
  };
  switch (stream) {
    case Stream::kernels:
      return lack("COMPUTE_TASK_INFO", "profiler_level Level1 or higher (msprof: --task-time=l1)");
    case Stream::collectives:
      return lack("COMMUNICATION_OP", "profiler_level Level1 or higher (msprof: --task-time=l1)");
    case Stream::api_calls:
      return lack("CANN_API", "profiler_level Level1 or higher (msprof: --ascendcl=on --runtime-api=on)");
    case Stream::marks:
      return lack("MSTX_EVENTS", "mstx=True, or msprof_tx=True in older versions (msprof: --msproftx=on)");
    case Stream::frequencies:
      return lack("AICORE_FREQ", "the NPU activity at profiler_level Level1 or higher");
    case Stream::host_steps:
      return lack("STEP_TIME", "a schedule");
    default:
      return lack("TASK", "the NPU activity at profiler_level Level0 or higher (msprof: --task-time=on)");
  }
}

}  // namespace rankfold::ascend
