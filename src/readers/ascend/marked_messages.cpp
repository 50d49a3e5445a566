#include "readers/ascend/marked_messages.hpp"

#include <fmt/format.h>

#include "input/json.hpp"
#include "model/names.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

/// Empty for a mark that is no communication's. Some versions escape the quotes.
std::map<std::string, std::string> fields_of_mark(std::string_view text, BadValues& bad) {
  std::map<std::string, std::string> fields;
  if (!text.starts_with('{') || text.find("opName") == std::string_view::npos ||
      text.find("groupName") == std::string_view::npos)
    return fields;
  std::string json(text);
  std::erase(json, '\\');
  try {
    parse_json(json, [&](Json& root) {
      root.for_each_field(
          [&](std::string_view key, Json& value) { fields[std::string(key)] = value.text(); });
    });
  } catch (const InputError&) {
    bad.add("a communication's mark", text, "so it is left out");
    fields.clear();
  }
  return fields;
}

}  // namespace

std::vector<MarkedMessage> marked_messages(TimelineTables& tables) {
  std::vector<MarkedMessage> messages;
  if (tables.database.has_table("COMMUNICATION_OP") || !tables.database.has_table("MSTX_EVENTS"))
    return messages;
  Symbols& symbols = tables.request.symbols;
  IdMap<Interval> tasks = tables.task_spans();
  tables.scan("MSTX_EVENTS", {"message", "connectionId"}, [&](const SqlRow& row) {
    const Interval* task = tasks.find(row.integer(1));
    auto fields = fields_of_mark(task != nullptr ? tables.text_of(tables.string_in(row, 0)) : "", tables.bad);
    if (fields["opName"].empty()) return;
    MarkedMessage& message = messages.emplace_back();
    std::tie(message.step, message.start_ns, message.end_ns) =
        std::tie(task->step, task->start_ns, task->end_ns);
    message.group = symbols.intern(fields["groupName"]);
    message.call = symbols.intern(fields["opName"]);
    message.kind = vocabulary::message_kind(fields["opName"]);
    message.connection = row.integer(1);
    message.element_count = parse_real(fields["count"]).value_or(unknown);
    const double element_bytes = vocabulary::element_bytes(fields["dataType"]);
    message.size_bytes = message.element_count * element_bytes;
    if (is_known(element_bytes)) message.data_type = symbols.intern(upper_case(fields["dataType"]));
  });
  sort_by(messages, &Message::start_ns);
  std::map<std::pair<Symbol, Symbol>, int64_t> counts;
  for (Message& message : messages) {
    message.name = symbols.intern(fmt::format("{}__{}_{}_1", tables.text_of(message.call),
                                              group_tag_of(group_name_of(tables.text_of(message.group))),
                                              counts[{message.group, message.call}]++));
  }
  return messages;
}

}  // namespace rankfold::ascend
