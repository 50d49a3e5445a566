#include "hangs/rank_position.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/profile.hpp"
#include "support/sorting.hpp"

namespace rankfold::hangs {
namespace {

using Messages = std::span<const DumpedMessage>;

RecordedCall recorded_call(const DumpedMessage& message, const Symbols& symbols) {
  const std::string operation(message.kind == MessageKind::other ? symbols[message.call].value_or("call")
                                                                 : name_of(message.kind));
  std::string terms = operation;
  if (message.needs_equal_sizes && is_known(message.size_bytes))
    terms +=
        fmt::format(" of {:.0f} bytes of {}", message.size_bytes, symbols[message.data_type].value_or(""));
  return {std::string(symbols[message.group].value_or("")),
          operation,
          message.kind,
          message.sequence,
          message.peer_position,
          terms,
          owned(symbols[message.location]),
          message.has_begun};
}

GroupPosition group_position(const DumpedGroup& group, const std::vector<const DumpedMessage*>& own,
                             const Symbols& symbols) {
  GroupPosition position{std::string(symbols[group.name].value_or("")),
                         std::string(symbols[group.role].value_or("")), 0, group.members};
  const DumpedMessage* last_ended = nullptr;
  const DumpedMessage* first_open = nullptr;
  bool has_open_transfer = false;
  for (const DumpedMessage* message : own) {
    if (is_point_to_point(message->kind)) {
      if (!has_open_transfer) position.ended_transfers = message->sequence - (message->has_ended ? 0 : 1);
      has_open_transfer = has_open_transfer || !message->has_ended;
      position.has_transfers = true;
      continue;
    }
    position.enqueued = message->sequence;
    if (first_open == nullptr) (message->has_ended ? last_ended : first_open) = message;
  }
  position.ended = first_open != nullptr ? first_open->sequence - 1 : position.enqueued;
  for (const DumpedMessage* message : {last_ended, first_open}) {
    if (message != nullptr) position.edge_calls.push_back(recorded_call(*message, symbols));
  }
  if (!own.empty()) return position;
  position.is_from_status = true;
  position.enqueued = group.last_enqueued;
  position.ended = position.ended_transfers = group.last_ended;
  return position;
}

bool is_same_call(const DumpedMessage& a, const DumpedMessage& b) {
  return a.group == b.group && a.name == b.name && a.location == b.location;
}

bool have_other_terms(const DumpedMessage& a, const DumpedMessage& b) {
  return a.needs_equal_sizes && (a.data_type != b.data_type || std::abs(a.size_bytes - b.size_bytes) > 0);
}

/// Finds the earlier moment whose past is most like that of the last of `calls`, and compares what came next.
void compare_with_earlier_rounds(Messages calls, RankPosition& position) {
  const size_t count = calls.size() - 1;
  const auto back = [&](size_t distance) -> const DumpedMessage& { return calls[count - 1 - distance]; };
  // The Z algorithm, backwards in time: how many calls agree with those `shift` places earlier.
  std::vector<size_t> lengths(count);
  size_t longest_other = 0;
  size_t longest_same = 0;
  const DumpedMessage* like = nullptr;
  for (size_t shift = 1, from = 0, to = 0; shift < count; ++shift) {
    size_t& length = lengths[shift] = shift < to ? std::min(to - shift, lengths[shift - from]) : 0;
    while (shift + length < count && is_same_call(back(length), back(shift + length))) ++length;
    if (shift + length > to) std::tie(from, to) = std::pair(shift, shift + length);
    const DumpedMessage& next = back(shift - 1);
    if (!is_same_call(next, calls.back())) {
      longest_other = std::max(longest_other, length);
    } else if (length > longest_same) {
      longest_same = length;
      like = &next;
    }
  }
  position.left_its_order = longest_other > longest_same;
  position.changed_its_terms = like != nullptr && have_other_terms(*like, calls.back());
  position.has_precedent = std::any_of(calls.begin(), calls.end() - 1, [&](const DumpedMessage& earlier) {
    return is_same_call(earlier, calls.back()) && !have_other_terms(earlier, calls.back());
  });
}

/// Groups of one role, as all are that were made without a description, go by the order of their making.
void number_axes(std::vector<GroupPosition>& groups) {
  std::vector<GroupPosition*> made;
  made.reserve(groups.size());
  for (GroupPosition& group : groups) made.push_back(&group);
  sort_items(made, [](auto* a, auto* b) {
    return std::pair(a->name.size(), std::string_view(a->name)) <
           std::pair(b->name.size(), std::string_view(b->name));
  });
  std::map<std::string_view, uint32_t> counts;
  for (GroupPosition* group : made)
    group->axis = static_cast<uint16_t>(2 * (short_text::hash(group->role) + counts[group->role]++));
}

void mark_recent_calls(Messages calls, std::span<const DumpedGroup> groups, const Symbols& symbols,
                       RankPosition& position) {
  constexpr size_t most_calls = 256;
  std::map<Symbol, const GroupPosition*> by_name;
  for (size_t index = 0; index < groups.size(); ++index)
    by_name[groups[index].name] = &position.groups[index];
  position.recent.reserve(std::min(most_calls, calls.size()));
  for (const DumpedMessage& call : calls.last(std::min(most_calls, calls.size()))) {
    const size_t size_mark =
        call.needs_equal_sizes && is_known(call.size_bytes) ? std::hash<double>()(call.size_bytes) : 0;
    const GroupPosition& group = *by_name.at(call.group);
    // In a ring, the last member sends onwards as the others do.
    const int32_t distance = call.peer_position - call.position;
    const size_t terms = short_text::hash(symbols[call.call].value_or("")) + size_mark +
                         static_cast<size_t>(distance < 0 ? distance + group.members.size() : distance);
    position.recent.push_back({static_cast<uint32_t>(call.sequence),
                               static_cast<uint16_t>(group.axis + (is_point_to_point(call.kind) ? 1 : 0)),
                               static_cast<uint16_t>(terms)});
  }
}

/// The longest that recurs among its recent calls. A single longer one is a checkpoint or the like.
int64_t usual_pause_ns(Messages messages) {
  std::vector<int64_t> pauses_ns;
  for (size_t index = messages.size() / 2 + 1; index < messages.size(); ++index)
    pauses_ns.push_back(messages[index].requested_ns - messages[index - 1].requested_ns);
  if (pauses_ns.size() < 2) return pauses_ns.empty() ? 0 : pauses_ns.front();
  std::nth_element(pauses_ns.begin(), pauses_ns.begin() + 1, pauses_ns.end(), std::greater());
  return pauses_ns[1];
}

/// A dump has no time but its file's. A copy makes that later, so only a plausible one counts.
void judge_quiet_time(const DumpMoment& moment, Messages messages, RankPosition& position) {
  constexpr int64_t second_ns = 1'000'000'000;
  constexpr int64_t slack_ns =
      120 * second_ns;                     // NCCL's watchdog waits about a minute for the others' dumps.
  constexpr int64_t tick_ns = 20'000'000;  // File times come from a coarse clock,
  const int64_t rounding_ns =
      moment.written_ns % second_ns == 0 ? 2 * second_ns : 0;  // which archives cut short.
  if (messages.empty()) return;
  const int64_t quiet_ns = moment.written_ns - messages.back().requested_ns;
  const bool is_past_timeout = moment.timeout_ns > 0 && quiet_ns >= moment.timeout_ns / 10 * 9;
  position.was_active = !is_past_timeout && quiet_ns > -tick_ns - rounding_ns &&
                        quiet_ns / 2 < usual_pause_ns(messages) + tick_ns;
  position.has_timed_out = is_past_timeout && quiet_ns < moment.timeout_ns + slack_ns;
  position.may_hide_timeout = moment.ends_failed_messages && position.current.empty() && !position.was_active;
}

/// Without entries, nothing orders the groups that have unfinished work. The busiest is the likeliest.
void stand_by_counts(RankPosition& position) {
  const GroupPosition* busiest = nullptr;
  for (const GroupPosition& group : position.groups) {
    if (group.enqueued > std::max<int64_t>(0, group.ended) &&
        (busiest == nullptr || group.ended > busiest->ended))
      busiest = &group;
  }
  if (busiest == nullptr) return;
  const MessageKind kind = is_pipeline_role(busiest->role) ? MessageKind::send_receive : MessageKind::other;
  position.current = {{busiest->name, "call", kind, std::max<int64_t>(0, busiest->ended) + 1}};
  position.has_only_counts = true;
}

}  // namespace

const GroupPosition* RankPosition::in_group(std::string_view name) const {
  const auto found =
      std::find_if(groups.begin(), groups.end(), [&](auto& group) { return group.name == name; });
  return found == groups.end() ? nullptr : &*found;
}

const GroupPosition* RankPosition::like(const GroupPosition& other) const {
  const auto found =
      std::find_if(groups.begin(), groups.end(), [&](auto& group) { return group.axis == other.axis; });
  return found == groups.end() ? nullptr : &*found;
}

void RankPosition::rename_groups(const std::map<std::string, std::string>& new_names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
  };
  const auto rename_in = [&](std::span<RecordedCall> calls) {
    for (RecordedCall& call : calls) rename(call.group);
  };
  rename_in(current);
  rename_in(passed_transfers);
  if (last_ended) rename(last_ended->group);
  for (GroupPosition& group : groups) {
    rename_in(group.edge_calls);
    rename(group.name);
  }
}

void RankPosition::reopen_last_call() {
  if (!last_ended) return;
  for (GroupPosition& group : groups) {
    if (group.name == last_ended->group) group.ended = last_ended->sequence - 1;
  }
  current = {*last_ended};
  last_ended.reset();
}

RankPosition position_of(Rank rank, const DumpMoment& moment, std::span<const DumpedGroup> groups,
                         Messages messages, const Symbols& symbols) {
  RankPosition position{.rank = rank, .records_transfers = moment.records_transfers};
  std::map<Symbol, std::vector<const DumpedMessage*>> by_group;
  for (const DumpedMessage& message : messages) by_group[message.group].push_back(&message);
  position.groups.reserve(groups.size());
  for (const DumpedGroup& group : groups)
    position.groups.push_back(group_position(group, by_group[group.name], symbols));

  const auto first_open =
      std::find_if(messages.begin(), messages.end(), [](auto& message) { return !message.has_ended; });
  if (first_open != messages.begin()) position.last_ended = recorded_call(first_open[-1], symbols);
  for (auto part = first_open; part != messages.end(); ++part) {
    const bool is_of_batch = is_point_to_point(first_open->kind) && is_point_to_point(part->kind) &&
                             part->group == first_open->group && part->sequence == first_open->sequence;
    if (part != first_open && !is_of_batch) break;
    position.current.push_back(recorded_call(*part, symbols));
  }
  constexpr size_t most_passed = 64;
  for (auto call = messages.rbegin();
       call != messages.rend() && position.passed_transfers.size() < most_passed; ++call) {
    if (call->was_passed_over) position.passed_transfers.push_back(recorded_call(*call, symbols));
  }
  if (messages.empty()) stand_by_counts(position);
  const Messages so_far(messages.begin(), first_open == messages.end() ? first_open : first_open + 1);
  if (!so_far.empty()) compare_with_earlier_rounds(so_far, position);
  number_axes(position.groups);
  mark_recent_calls(so_far, groups, symbols, position);
  judge_quiet_time(moment, messages, position);
  return position;
}

}  // namespace rankfold::hangs
