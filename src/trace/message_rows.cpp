#include "trace/message_rows.hpp"

#include <fmt/format.h>

#include <cctype>

#include "model/names.hpp"
#include "support/text.hpp"
#include "trace/work.hpp"

namespace rankfold {

MessageRows::MessageRows(const RowRequest& request)
    : symbols_(request.symbols),
      sink_(request.sink),
      transfers_(sink_),
      links_(symbols_, sink_, [](std::string_view name) { return std::string(name); }) {
  for (const Stream stream :
       {Stream::messages, Stream::timeline_messages, Stream::launched_work, Stream::peer_messages}) {
    if (request.streams.has(stream)) messages_.emplace_back(sink_, stream);
  }
}

/// "NCCL" for "nccl_allreduce".
Symbol MessageRows::transport_of(const Message& message) {
  return remembered(transports_, message.call, [&] {
    const std::string_view call = symbols_[message.call].value_or("");
    return symbols_.intern(upper_case(call.substr(0, call.find('_'))));
  });
}

void MessageRows::move_to_replica(Message& message) {
  if (replica.number == 0) return;
  const auto [group, is_new] = groups_.try_emplace(message.group);
  if (is_new) group->second = symbols_.intern(replica.group_for(symbols_[message.group].value_or("")));
  message.group = group->second;
  if (message.peer >= 0) message.peer += replica.added_rank;
}

void MessageRows::add(Message message, int64_t step_number, bool has_links_elsewhere) {
  move_to_replica(message);
  if (message.name == no_symbol && message.call != no_symbol) {
    message.has_stated_name = false;
    auto& [stem, count] =
        series_.at({message.step, message.group, message.call}, 16 * message.group + message.call);
    if (count == 0)
      stem = fmt::format("{}__{}_", symbols_[message.call].value_or(""),
                         group_tag_of(symbols_[message.group].value_or("0")));
    const fmt::format_int ordinal(count++);
    const fmt::format_int number(step_number);
    name_.assign(stem).append(ordinal.data(), ordinal.size()) += '_';
    name_.append(number.data(), number.size());
    message.name = symbols_.intern(name_);
  }
  message.start_us = microseconds_of(message.start_ns);
  message.elapsed_ms = static_cast<double>(message.duration_ns()) / 1e6;
  for (Batcher<Message>& batcher : messages_) batcher.add(message);
  ++message_count;
  has_sends = has_sends || sends(message.kind);
  if (!has_links_elsewhere) add_own_link(message);
  if (!is_known(message.size_bytes)) {
    lacks_sizes = lacks_sizes || (!receives(message.kind) && message.kind != MessageKind::barrier);
    return;
  }
  // Its time includes waiting for the others, so the transfer's own time and bandwidth stay unknown.
  const double size_mb = message.size_bytes / 1e6;
  transfers_.add({.step = message.step,
                  .name = message.name,
                  .group = message.group,
                  .transport = transport_of(message),
                  .size_mb = size_mb,
                  .package_mb = size_mb,
                  .package_count = 1,
                  .kind = message.kind});
}

void MessageRows::add_link(Message message) {
  move_to_replica(message);
  add_own_link(message);
}

void MessageRows::add_own_link(const Message& message) {
  if (message.position < 0) return;
  positions_[{message.step, message.group}] = message.position;
  if (message.kind != MessageKind::send || message.peer_position < 0) return;
  ++link_count;
  links_.add({message.step, message.call, message.group, transport_of(message), no_symbol, message.position,
              message.peer_position, message.size_bytes / 1e6},
             unknown);
}

void MessageRows::finish() {
  for (Batcher<Message>& batcher : messages_) batcher.flush();
  transfers_.flush();
  links_.finish();
  Batcher<Link> positions(sink_);
  for (const auto& [key, position] : positions_)
    positions.add({.step = key.first, .group = key.second, .source = position, .destination = Link::nowhere});
  positions.flush();
}

}  // namespace rankfold
