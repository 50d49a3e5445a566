#include "analyses/matching/call_list.hpp"

#include "support/short_text.hpp"

namespace rankfold {

bool CallList::is_sampled(const Message& message) {
  constexpr uint32_t samples_in_a_step = 4;
  if (is_point_to_point(message.kind)) return message.peer >= 0 || message.peer_position >= 0;
  return synchronises(message.kind) &&
         counts_.at({message.group, step_}, message.group)++ < samples_in_a_step;
}

void CallList::add(const Message& message) {
  constexpr double longest_ms = 1e9;
  if (!(message.start_us < 1e18 && message.elapsed_ms < longest_ms)) return;  // Or unknown.
  if (message.step != step_name_) {
    step_ = step_id_of(symbols_[step_name_ = message.step]);
    is_outside_steps_ = symbols_[message.step] == outside_steps_name;
  }
  if (is_outside_steps_ || message.completes_known_requests) return;
  if (purpose_ == Purpose::clocks && !is_sampled(message)) return;
  MemberCalls& member = groups_[{message.group, message.is_bare_kernel}];
  member.address = std::max(member.address, message.position);
  member.calls.push_back(call_of(message));
}

Call CallList::call_of(const Message& message) const {
  const auto us_after_start = [&](int64_t time_ns) {
    return static_cast<float>(static_cast<double>(time_ns - message.start_ns) / 1e3);
  };
  Call call{message.start_us, static_cast<float>(message.elapsed_ms * 1e3), NAN,
            static_cast<float>(message.transit_ms * 1e3), step_};
  if (message.awaited_to_ns != 0) {
    call.duration_us = us_after_start(message.awaited_to_ns);
    call.awaited_from_us = message.awaited_from_ns < message.awaited_to_ns || message.duration_ns() == 0
                               ? us_after_start(message.awaited_from_ns)
                               : HUGE_VALF;
  }
  if (is_point_to_point(message.kind)) {
    const int32_t peer = message.position >= 0 ? message.peer_position : message.peer;
    const bool has_peer = peer >= 0 && peer < 1 << 24;
    call.label = static_cast<uint32_t>(message.tag);
    call.series = has_peer ? peer : 0;
    call.traits = (sends(message.kind) ? Call::sends : 0) | (receives(message.kind) ? Call::receives : 0) |
                  (has_peer ? Call::has_peer : 0);
    return call;
  }
  const bool has_sequence = message.sequence >= 0;
  call.label = has_sequence ? static_cast<uint32_t>(message.sequence)
                            : short_text::hash(symbols_[message.name].value_or(""));
  // Libraries spell one kind in several ways, even on one rank.
  call.series = message.kind != MessageKind::other && !message.is_bare_kernel
                    ? static_cast<uint32_t>(message.kind)
                    : short_text::hash(symbols_[message.call].value_or(""));
  call.traits = (synchronises(message.kind) ? 0 : Call::ends_apart) |
                (message.is_bare_kernel ? Call::is_bare_kernel : 0) |
                (has_sequence              ? Call::has_sequence
                 : message.has_stated_name ? Call::has_name
                                           : 0);
  return call;
}

void CallList::clear() {
  groups_.clear();
  counts_.clear();
}

void CallList::move_to(Shuffle& by_group, Rank rank) {
  std::map<std::string, MemberCalls> by_name;  // No name and an empty one are one group.
  for (auto& [key, member] : groups_) {
    for (Call& call : purpose_ == Purpose::clocks ? std::span(member.calls) : std::span<Call>()) {
      // The first few match by order only among members that made as many in all.
      if (!call.is_point_to_point() && !call.has(Call::has_sequence))
        call.series += 32 * counts_.at({key.first, call.step}, key.first);
    }
    MemberCalls& whole =
        by_name[std::string(symbols_[key.first].value_or("")) + (key.second ? "\tbare" : "")];
    whole.rank = rank;
    whole.address = member.address >= 0 ? member.address : rank;
    append(whole.calls, std::move(member.calls));
  }
  for (const auto& [name, member] : by_name) by_group.add(name, rank, pack(member));
  clear();
}

}  // namespace rankfold
