#include "model/span_tree.hpp"
#include "readers/ascend/mode_rows.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

struct TaskDescription {
  Symbol name, type, engine, input_shapes;
  Symbol input_formats, input_types, output_shapes, output_formats, output_types, state;
  int64_t blocks, mix_blocks;
};

/// By the id of their task.
IdMap<TaskDescription> task_descriptions(TimelineTables& tables) {
  IdMap<TaskDescription> described;
  const auto add = [&](const SqlRow& row) {
    const auto text = [&](int column) { return tables.string_in(row, column); };
    const auto either = [&](int column) {
      return std::max(number_or_none(row, column), number_or_none(row, column + 2));
    };
    described.add(row.integer(0), {text(1), text(2), text(3), text(4), text(5), text(6), text(7), text(8),
                                   text(9), text(10), either(11), either(12)});
  };
  for (const char* table : {"COMPUTE_TASK_INFO", "COMMUNICATION_SCHEDULE_TASK_INFO"}) {
    tables.scan(table,
                {"globalTaskId", "name", "opType", "taskType", "inputShapes", "inputFormats",
                 "inputDataTypes", "outputShapes", "outputFormats", "outputDataTypes", "opState", "blockDim",
                 "mixBlockDim", "blockNum", "mixBlockNum"},
                add);
  }
  return described;
}

void for_each_task(TimelineTables& tables, FunctionRef<void(const Task&)> visit) {
  IdMap<TaskDescription> described = task_descriptions(tables);
  IdMap<Span>& operators = tables.framework_calls();
  IdMap<std::pair<Track, int64_t>> places;  // The device and the model of other tasks, by connection.
  tables.for_each_task_row([&](const TaskRow& row) {
    const TaskDescription* own = described.find(row.key);
    if (own == nullptr) return places.add(row.connection, {row.track, row.model});
    if (!tables.is_finished(row)) return;
    visit({{{row, Category::kernel, own->name, row.track}, own->type, own->engine, own->input_shapes},
           operators.find_or(row.connection, {}),
           {own->input_formats, own->input_types, own->output_shapes, own->output_formats, own->output_types,
            own->state, own->blocks, own->mix_blocks, row.model, row.stream, row.context, row.id},
           row.key});
  });
  const Symbol engine = tables.request.symbols.intern("COMMUNICATION");
  tables.for_each_message([&](const Span& span, const Message& message) {
    Task task{{span, message.call, engine}, operators.find_or(span.correlation, {})};
    std::tie(task.track, task.details.model) = places.find_or(span.correlation, {span.track, -1});
    visit(task);
  });
}

void read_counters(TimelineTables& tables, Batcher<TaskCounter>& rows) {
  tables.scan("TASK_PMU_INFO", {"globalTaskId", "name", "value"}, [&](const SqlRow& row) {
    rows.add({row.integer(0), tables.string_in(row, 1), number_in(row, 2, "a counter", tables.bad)});
  });
}

std::vector<Span> ranges_in_domain(TimelineTables& tables, std::string_view domain) {
  constexpr int64_t range_type = 2;
  std::vector<Span> ranges;
  tables.scan("MSTX_EVENTS", {"startNs", "endNs", "eventType", "domainId", "message", "globalTid"},
              [&](const SqlRow& row) {
                if (row.integer(2) != range_type || tables.text_of(tables.string_in(row, 3)) != domain)
                  return;
                if (const auto span = tables.finished_span_in(row))
                  ranges.push_back({*span, Category::annotation, tables.string_in(row, 4),
                                    TimelineTables::thread_in(row, 5)});
              });
  return ranges;
}

void read_modules(TimelineTables& tables, Batcher<Span>& rows) {
  const std::vector<Span> marked = ranges_in_domain(tables, "Module");
  for (const Span& range : marked) rows.add(range);
  if (!marked.empty() || !tables.names_modules) return;
  tables.scan("PYTORCH_API", {"startNs", "endNs", "name", "globalTid"}, [&](const SqlRow& row) {
    const Text name = vocabulary::module_named(tables.text_of(tables.string_in(row, 2)));
    if (const auto span = name ? tables.finished_span_in(row) : std::nullopt)
      rows.add(
          {*span, Category::frame, tables.request.symbols.intern(name), TimelineTables::thread_in(row, 3)});
  });
}

/// Two calls that share a connection are an operator and its gradient, or the ends of the task queue.
void read_autograd_links(TimelineTables& tables, Batcher<AutogradLink>& rows) {
  std::vector<std::pair<int64_t, Span>> calls;
  tables.for_each_connection(
      [&](int64_t connection, const Span& call) { calls.emplace_back(connection, call); });
  sort_items(calls, [](auto& a, auto& b) {
    return std::tie(a.first, a.second.correlation) < std::tie(b.first, b.second.correlation);
  });
  for (auto first = calls.begin(), end = first; first != calls.end(); first = end) {
    end = std::find_if(first, calls.end(), [&](auto& call) { return call.first != first->first; });
    const std::string_view name = tables.text_of(first->second.name);
    if (end - first > 1 && !name.starts_with("Enqueue") && !name.starts_with("Dequeue"))
      rows.add({std::prev(end)->second, first->second});
  }
}

/// Gives FLOPs, a time and a peak to the ranges that state FLOPs or, without any, to each matrix product.
class CallCounter {
 public:
  CallCounter(TimelineTables& tables, double core_mhz) : tables_(tables), core_mhz_(core_mhz) {
    for (const Span& range : ranges_in_domain(tables, "mfu_flops")) {
      const std::string_view text = tables.text_of(range.name);
      const size_t dash = text.find('-');
      CountedCall call{range, parse_real(text.substr(0, dash)).value_or(0)};
      if (dash == std::string_view::npos || !(call.flops > 0) || range.duration_ns() == 0) continue;
      call.name = tables.request.symbols.intern(text.substr(dash + 1));
      calls_.push_back(call);
    }
    if (!calls_.empty()) ranges_.emplace(calls_);
    longest_ns_.resize(calls_.size());
  }

  void add(const Task& task) {
    if (task.category != Category::kernel || task.origin.end_ns == 0) return;
    if (!ranges_) return add_product(task);
    const auto index = ranges_->innermost_in_process({{no_symbol, task.origin.start_ns, task.origin.start_ns},
                                                      Category::operation,
                                                      no_symbol,
                                                      task.origin.track});
    if (!index) return;
    calls_[*index].device_ns += task.duration_ns();
    if (task.duration_ns() <= longest_ns_[*index]) return;
    longest_ns_[*index] = task.duration_ns();
    describe(calls_[*index], task);
  }

  void deliver(Batcher<CountedCall>& rows) const {
    for (const CountedCall& call : calls_) {
      if (call.device_ns > 0) rows.add(call);
    }
  }

 private:
  static std::string_view first_of(std::string_view list) {
    list = between(list, "\"", "\"").value_or(list);
    return list.substr(0, list.find(';'));
  }

  /// A cube unit does 4,096 multiplications and as many additions in a cycle, and twice that on bytes.
  void describe(CountedCall& call, const Task& kernel) {
    const std::string_view type = first_of(tables_.text_of(kernel.details.input_types));
    const double per_cycle =
        type == "INT8"                                                                        ? 16384
        : type == "FLOAT16" || type == "FP16" || type.ends_with("BF16") || type == "BFLOAT16" ? 8192
                                                                                              : unknown;
    const std::string_view shapes = tables_.text_of(kernel.input_shapes);
    call.shapes = tables_.request.symbols.intern(between(shapes, "\"", "\"").value_or(shapes));
    call.data_type = tables_.request.symbols.intern(type);
    call.device = kernel.track.device;
    call.peak_tflops = core_mhz_ * per_cycle / 1e6;
  }

  /// Each element of the left matrix meets one row of the result, however the two are transposed.
  void add_product(const Task& kernel) {
    const std::string_view type = tables_.text_of(kernel.type);
    const auto is_plain = [&](Symbol formats) {
      return first_of(tables_.text_of(formats)).find("FRACTAL") == std::string_view::npos;
    };
    const bool is_product = type.starts_with("MatMul") || type.starts_with("BatchMatMul");
    const bool is_other_matrix_work = type.starts_with("Conv") || type.starts_with("GroupedMatmul") ||
                                      type.find("Attention") != std::string_view::npos;
    if (!is_product && !is_other_matrix_work) return;
    CountedCall call{kernel.origin};
    if (is_product && is_plain(kernel.details.input_formats) && is_plain(kernel.details.output_formats)) {
      const std::string_view result = first_of(tables_.text_of(kernel.details.output_shapes));
      call.flops = 2 * parse_real(result.substr(result.rfind(',') + 1)).value_or(unknown);
      for (const std::string_view size : split(first_of(tables_.text_of(kernel.input_shapes)), ','))
        call.flops *= parse_real(size).value_or(unknown);
    }
    call.device_ns = kernel.duration_ns();
    describe(call, kernel);
    if (!(call.flops <= 0)) calls_.push_back(call);
  }

  TimelineTables& tables_;
  double core_mhz_;
  std::vector<CountedCall> calls_;
  std::optional<SpanTree> ranges_;
  std::vector<int64_t> longest_ns_;  // Of each range's kernels.
};

}  // namespace

void deliver_task_rows(TimelineTables& tables, double core_mhz) {
  std::optional<CallCounter> counter;
  tables.deliver<Task>(Stream::tasks, [&](TimelineTables& /*same*/, Batcher<Task>& rows) {
    CallCounter whole(tables, core_mhz);
    const bool counts = tables.request.streams.has(Stream::counted_calls);
    for_each_task(tables, [&](const Task& task) {
      rows.add(task);
      if (counts) whole.add(task);
    });
    counter.emplace(std::move(whole));
  });
  if (counter)
    tables.deliver<CountedCall>(
        Stream::counted_calls,
        [&](TimelineTables& /*same*/, Batcher<CountedCall>& rows) { counter->deliver(rows); });
  tables.deliver<TaskCounter>(Stream::task_counters, read_counters);
  bool has_modules = false;
  tables.deliver<Span>(Stream::modules, [&](TimelineTables& /*same*/, Batcher<Span>& rows) {
    read_modules(tables, rows);
    has_modules = rows.flush() > 0;
  });
  // The links only serve to find a gradient's module, and cost a sort of all operators.
  if (has_modules) tables.deliver<AutogradLink>(Stream::autograd_links, read_autograd_links);
}

}  // namespace rankfold::ascend
