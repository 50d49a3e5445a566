#include "readers/trace/kineto_events.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/limits.hpp"
#include "model/names.hpp"
#include "support/prefetch.hpp"
#include "support/text.hpp"

namespace rankfold::kineto {

namespace {

/// The items of a list without inner lists, less their quotes.
std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items = split(between(trimmed(list), "[", "]").value_or(""), ',');
  for (std::string_view& item : items) item = between(trimmed(item), "\"", "\"").value_or(trimmed(item));
  return items;
}

}  // namespace

std::string group_name_for(std::string_view name, Rank first_member) {
  return group_name_of(fmt::format("{} {}", name, first_member));
}

RankOrder members_in_text(std::string_view text, int64_t size) {
  std::vector<Rank> ranks;
  std::optional<size_t> gap;
  for (const std::string_view item : items_of(text)) {
    if (item == "...") {
      gap = ranks.size();
    } else if (const Rank rank = small_number_in(item); rank >= 0 && rank < limits::world_size) {
      ranks.push_back(rank);
    } else {
      return {};
    }
  }
  if (!gap) return RankOrder(std::move(ranks));
  if (*gap < 2 || ranks[1] <= ranks[0]) return {};
  const int32_t stride = ranks[1] - ranks[0];
  const int64_t count = *gap == ranks.size() ? size : (ranks.back() - ranks[0]) / stride + 1;
  if (count < 2 || count > limits::world_size || ranks[0] + (count - 1) * stride >= limits::world_size ||
      (size != 0 && size != count))
    return {};
  RankSet whole = RankSet::progression(ranks[0], stride, static_cast<int32_t>(count));
  for (size_t index = 0; index < ranks.size(); ++index) {
    const int64_t position = index < *gap ? static_cast<int64_t>(index)
                                          : whole.size() - static_cast<int64_t>(ranks.size() - index);
    if (whole.position_of(ranks[index]) != position) return {};
  }
  return RankOrder(std::move(whole));
}

std::unique_ptr<ElementBatch> EventReader::make_batch() {
  return make_event_batch({only_label, log_.wants(Stream::autograd_links), log_.wants(Stream::counted_calls)},
                          [this](std::span<const Event> events) {
                            for (size_t index = 0; index < events.size(); ++index) {
                              // Another core may have picked them.
                              constexpr size_t lead = 4;
                              prefetch_at(events, index + 2 * lead);
                              if (index + lead < events.size()) {
                                prefetch(std::span(events[index + lead].name)
                                             .first(std::min<size_t>(events[index + lead].name.size(), 256)));
                                prefetch(std::span(events[index + lead].arguments, 1));
                              }
                              add(events[index]);
                            }
                          });
}

void EventReader::add(const Event& event) {
  if (!event.malformed.empty()) return log_.bad.add("an event", event.malformed, "so it is left out");
  if (!sole_label.empty() && !event[Arguments::rank].empty() && event[Arguments::rank] != sole_label &&
      event.is_span && event.span.category == Category::kernel)
    throw InputError(
        "its name and its header give one rank, but its kernels name several; give a merged trace a name "
        "without a rank");
  if (event.name == "[memory]") return add_memory(event);
  if (event.name == "Stream Wait Event" && whole_number_in(event[Arguments::source_stream]) >= 0)
    return log_.add_stream_wait(whole_number_in(event[Arguments::correlation]), event.span.track.id,
                                short_text::hash(event[Arguments::source_stream]),
                                whole_number_in(event[Arguments::event_record]));
  if (!event.is_span) return;
  Span span = event.span;
  span.name = last_name_ = symbols_.intern_after(last_name_, event.name);
  if (!span.track.is_host())
    return event[Arguments::collective].empty() ? log_.add_kernel(span, event.block_count)
                                                : log_.add(span, message_of(event));
  if (span.category == Category::annotation) return add_annotation(span, event);
  span.category == Category::operation ? add_operator(span, event) : log_.add(span);
}

void EventReader::add_memory(const Event& event) {
  const AllocatorState state{event.span.start_ns, whole_number_in(event[Arguments::allocated]),
                             std::max<int64_t>(0, whole_number_in(event[Arguments::reserved])),
                             small_number_in(event[Arguments::memory_kind]) == 0
                                 ? Track::host
                                 : small_number_in(event[Arguments::memory_device]),
                             event.span.track.id};
  if (state.time_ns > 0 && state.allocated_bytes >= 0 && log_.wants(Stream::memory_peaks))
    log_.memory.add(state);
}

void EventReader::add_operator(const Span& span, const Event& event) {
  flops_.add(span, {event[Arguments::dimensions], event[Arguments::input_types], event[Arguments::inputs]},
             symbols_, log_);
  if (!event[Arguments::collective].empty()) {
    // A record of waiting leads to no message, and one of a whole batch names none of its parts.
    const bool is_request = event[Arguments::collective] != "wait" &&
                            event[Arguments::collective] != "init" &&
                            event[Arguments::collective] != "coalesced";
    return is_request ? log_.add(span, message_of(event)) : log_.add(span);
  }
  const bool is_send = event.name == "c10d::send";
  if (!is_send && event.name != "c10d::recv_") return log_.add(span);
  // Its inputs are the tensors, the group, the peer's number in that, and the tag. The group has no name.
  const std::vector<std::string_view> inputs = items_of(event[Arguments::inputs]);
  const ProcessGroup* group = group_of(event);
  const int32_t position = inputs.size() < 4 ? -1 : small_number_in(inputs[2]);
  if (position < 0 || (group == nullptr && !groups_.by_name.empty())) return log_.add(span);
  Message request{.kind = is_send ? MessageKind::send : MessageKind::receive,
                  .tag = small_number_in(inputs[3])};
  request.call = symbols_.intern(vocabulary::call_name(groups_.library, is_send ? "send" : "recv"));
  if (group == nullptr) {
    request.peer = position;
  } else if (position < group->members.size()) {
    request.group = symbols_.intern(group->name);
    set_peer(request, group, group->members.at(position));
  }
  log_.add_posting(span, request);
}

void EventReader::add_annotation(const Span& span, const Event& event) {
  if (process == 0) process = short_text::hash(event.process);
  const auto range = vocabulary::communication_range(event.name);
  if (!range) return log_.add(span);
  Message stated;
  stated.size_bytes = first_tensor_elements(event[Arguments::dimensions]) *
                      vocabulary::element_bytes(
                          event[Arguments::input_types].substr(0, event[Arguments::input_types].find(',')));
  if (const ProcessGroup* group = groups_.by_name.size() == 1 ? group_of(event) : nullptr)
    stated.group = symbols_.intern(group->name);
  log_.add(span, stated);
}

/// An event that names no group can only be in the rank's one group; a send, in its one pipeline.
const ProcessGroup* EventReader::group_of(const Event& event) {
  const auto& declared = groups_.by_name;
  if (event[Arguments::group].empty()) {
    const auto only = declared.size() == 1 ? declared.begin() : declared.find(groups_.pipeline);
    return only != declared.end() && (declared.size() == 1 || event.name.starts_with("c10d::"))
               ? &only->second
               : nullptr;
  }
  if (const auto found = declared.find(event[Arguments::group]); found != declared.end())
    return &found->second;
  const auto [entry, is_new] = undeclared_groups_.try_emplace(std::string(event[Arguments::group]));
  if (is_new) {
    RankOrder members = members_in_text(event[Arguments::group_ranks]);
    entry->second = {members.empty() ? group_name_of(event[Arguments::group])
                                     : group_name_for(event[Arguments::group], members.sorted().at(0)),
                     std::move(members)};
  }
  return &entry->second;
}

void EventReader::set_peer(Message& message, const ProcessGroup* group, std::optional<Rank> peer) const {
  message.peer = peer.value_or(-1);
  if (group == nullptr || !rank_ || !peer) return;
  message.position = group->members.sorted().position_of(*rank_).value_or(-1);
  message.peer_position = group->members.sorted().position_of(*peer).value_or(-1);
}

Message EventReader::message_of(const Event& event) {
  const double in_elements = parse_real(event[Arguments::in_elements]).value_or(unknown);
  const double elements =
      in_elements > 0 ? in_elements : parse_real(event[Arguments::out_elements]).value_or(in_elements);
  const std::string call = vocabulary::call_name(groups_.library, event[Arguments::collective]);
  Message message{.kind = vocabulary::message_kind(call),
                  .call = symbols_.intern(call),
                  .sequence = whole_number_in(event[Arguments::sequence]),
                  .size_bytes = elements * vocabulary::element_bytes(event[Arguments::type])};
  // PyTorch has one name for both, and states no splits where they are equal.
  if (message.kind == MessageKind::uneven_all_to_all && event[Arguments::in_splits] == "[]" &&
      event[Arguments::out_splits] == "[]")
    message.kind = MessageKind::all_to_all;
  const ProcessGroup* group = group_of(event);
  if (group != nullptr) message.group = symbols_.intern(group->name);
  // PyTorch gives the peer's global rank.
  const Rank peer = small_number_in(message.kind == MessageKind::send ? event[Arguments::destination]
                                                                      : event[Arguments::source]);
  if (peer >= 0 && is_point_to_point(message.kind)) set_peer(message, group, peer);
  return message;
}

}  // namespace rankfold::kineto
