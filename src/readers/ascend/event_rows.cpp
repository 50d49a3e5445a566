#include <fmt/format.h>

#include <set>

#include "readers/ascend/marked_messages.hpp"
#include "readers/ascend/mode_rows.hpp"
#include "support/sorting.hpp"

namespace rankfold::ascend {
namespace {

void read_kernels(TimelineTables& tables, Batcher<Kernel>& rows) {
  tables.for_each_kernel([&](const Kernel& kernel) { rows.add(kernel); });
}

void read_messages(TimelineTables& tables, Batcher<Message>& rows) {
  tables.for_each_message([&](const Span& /*span*/, const Message& message) { rows.add(message); });
}

void read_marked_messages(TimelineTables& tables, Batcher<MarkedMessage>& rows) {
  for (const MarkedMessage& message : marked_messages(tables)) rows.add(message);
}

/// An operation's notifications name this rank and its peer, each by its number in the group.
void read_peer_messages(TimelineTables& tables, Batcher<Message>& rows) {
  std::map<int64_t, std::pair<Message, std::set<std::pair<int64_t, int64_t>>>> by_id;
  tables.scan_spans("COMMUNICATION_OP", {"opName", "groupName", "opId"},
                    [&](const Interval& span, const SqlRow& row) {
                      Message message{{span.step, tables.string_in(row, 2), tables.string_in(row, 3)}};
                      tables.calls.describe(message);
                      std::tie(message.start_ns, message.end_ns) = std::tie(span.start_ns, span.end_ns);
                      if (message.kind == MessageKind::send || message.kind == MessageKind::receive)
                        by_id[row.integer(4)].first = message;
                    });
  if (by_id.empty()) return;
  tables.scan("COMMUNICATION_TASK_INFO", {"opId", "groupName", "taskType", "srcRank", "dstRank"},
              [&](const SqlRow& row) {
                const auto own = by_id.find(row.integer(0));
                if (own == by_id.end() || tables.string_in(row, 1) != own->second.first.group) return;
                const std::string_view type = tables.text_of(tables.string_in(row, 2));
                if (type == "Notify_Record" || type == "Notify_Wait")
                  own->second.second.emplace(row.integer(3), row.integer(4));
              });
  for (auto& [id, entry] : by_id) {
    auto& [message, ends] = entry;
    if (ends.size() > 1)
      tables.bad.add("an operation whose tasks name several peers", tables.text_of(message.name),
                     "so it is left unpaired");
    if (ends.size() == 1) {
      message.position = as_device(static_cast<double>(ends.begin()->first)).value_or(-1);
      message.peer_position = as_device(static_cast<double>(ends.begin()->second)).value_or(-1);
    }
    rows.add(message);
  }
}

void read_runtime_calls(TimelineTables& tables, Batcher<RuntimeCall>& rows) {
  tables.for_each_runtime_call([&](const RuntimeCall& call) { rows.add(call); });
}

void read_dispatches(TimelineTables& tables, Batcher<Dispatch>& rows) {
  const Symbol launch = tables.request.symbols.intern("launch");
  const Symbol node = tables.request.symbols.intern("node");
  IdMap<std::pair<Interval, bool>> runtime;
  tables.for_each_runtime_call([&](const RuntimeCall& call) {
    if (call.correlation >= 0)
      runtime.add(call.correlation, {call, call.name == launch && call.layer == node});
  });
  IdMap<Span>& framework = tables.framework_calls();
  tables.for_each_task_row([&](const TaskRow& task) {
    if (!tables.is_finished(task)) return;
    const auto [call, is_launch] = runtime.find_or(task.connection, {});
    rows.add({task, task.type, call.start_ns, call.end_ns, framework.find_or(task.connection, {}).end_ns,
              is_launch});
  });
}

void read_launched_work(TimelineTables& tables, Batcher<Span>& rows) {
  IdMap<Symbol> launch_steps;
  tables.for_each_runtime_call([&](const RuntimeCall& call) {
    if (call.correlation >= 0) launch_steps.add(call.correlation, call.step);
  });
  IdMap<bool> computes;
  tables.scan("COMPUTE_TASK_INFO", {"globalTaskId"},
              [&](const SqlRow& row) { computes.add(row.integer(0), true); });
  const Symbol copy = tables.request.symbols.intern("MEMCPY_ASYNC");
  tables.for_each_task_row([&](const TaskRow& task) {
    if (!tables.is_finished(task)) return;
    if (computes.find(task.key) != nullptr)
      rows.add(
          {{launch_steps.find_or(task.connection, task.step), task.start_ns, task.end_ns}, Category::kernel});
    if (task.type == copy) rows.add({task, Category::copy});
  });
  Batcher<Message> messages(tables.request.sink, Stream::launched_work);
  tables.for_each_message([&](const Span& span, Message message) {
    message.step = launch_steps.find_or(span.correlation, span.step);
    messages.add(message);
  });
  messages.flush();
}

void read_marks(TimelineTables& tables, Batcher<Mark>& rows) {
  constexpr int64_t range_type = 2;
  constexpr int64_t mark_type = 3;
  constexpr int64_t no_connection = UINT32_MAX;
  if (!tables.database.has_table("MSTX_EVENTS")) return;
  IdMap<Interval> tasks = tables.task_spans();
  IdMap<Span>& framework = tables.framework_calls();
  std::vector<Mark> marks;
  tables.scan("MSTX_EVENTS", {"startNs", "endNs", "eventType", "connectionId", "message", "globalTid"},
              [&](const SqlRow& row) {
                const bool is_range = row.integer(2) == range_type && row.integer(3) != no_connection;
                if (!is_range && row.integer(2) != mark_type) return;
                const int64_t start_ns = row.integer(0);
                const int64_t end_ns = row.integer(is_range ? 1 : 0);
                if (start_ns <= 0 || end_ns < start_ns)
                  return tables.bad.add("a mark's start", std::to_string(start_ns), "so it is left out");
                const Interval task = tasks.find_or(row.integer(3), {});
                marks.push_back({{tables.step_at(start_ns), start_ns, end_ns},
                                 tables.string_in(row, 4),
                                 is_range,
                                 row.integer(5),
                                 framework.find_or(row.integer(3), {}).start_ns,
                                 task.start_ns,
                                 task.end_ns});
              });
  sort_by(marks, &Mark::start_ns);
  for (const Mark& mark : marks) rows.add(mark);
}

void read_step_spans(TimelineTables& tables, Batcher<Span>& rows) {
  tables.scan_spans("STEP_TIME", {}, [&](const Interval& span, const SqlRow& /*row*/) {
    rows.add({span, Category::step});
  });
}

void read_frequencies(TimelineTables& tables, Batcher<Sample>& rows) {
  tables.scan("AICORE_FREQ", {"freq", "timestampNs"}, [&](const SqlRow& row) {
    if (const auto mhz = integer_in(row, 0)) rows.add({row.integer(1), static_cast<double>(*mhz)});
  });
}

}  // namespace

void deliver_event_rows(TimelineTables& tables) {
  tables.deliver<Kernel>(Stream::kernels, read_kernels);
  tables.deliver<Message>(Stream::timeline_messages, read_messages);
  tables.deliver<MarkedMessage>(Stream::marked_messages, read_marked_messages);
  tables.deliver<Message>(Stream::peer_messages, read_peer_messages);
  tables.deliver<RuntimeCall>(Stream::runtime_calls, read_runtime_calls);
  tables.deliver<Span>(Stream::launched_work, read_launched_work);
  tables.deliver<Dispatch>(Stream::dispatches, read_dispatches);
  tables.deliver<Mark>(Stream::marks, read_marks);
  tables.deliver<Span>(Stream::step_ranges, read_step_spans);
  tables.deliver<Sample>(Stream::frequencies, read_frequencies);
}

}  // namespace rankfold::ascend
