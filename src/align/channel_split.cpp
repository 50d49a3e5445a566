#include "align/channel_split.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>

#include "align/held_up.hpp"
#include "support/sorting.hpp"

namespace rankfold {

/// A busy host may let one rank leave a collective a time slice late.
constexpr double scheduling_us = 10'000;

/// It cannot end before the others have come. Where it seems to, the clocks are off.
static bool must_stay(const Call& call) {
  return call.is_point_to_point() ? call.has(Call::receives) : !call.has(Call::ends_apart);
}

/// Beyond this, no clock and no scheduler explains it, and the calls are not of one meeting. MPI's order is
/// certain.
static double longest_forced_stay_us(const Call& call) {
  return call.is_mpi() ? HUGE_VAL : 1.3 * call.duration_us + (call.has(Call::is_kernel) ? 0 : scheduling_us);
}

/// A long call that seems to end just before another rank comes has waited for it, and the clocks are a
/// little off.
double ChannelSplit::longest_stay_us(const Call& call) const {
  return call.duration_us + std::clamp(clock_error_us_, 0.05 * call.duration_us, 0.3 * call.duration_us);
}

ChannelSplit::ChannelSplit(const std::vector<MemberCalls>& members, const Meetings& meetings,
                           const RankClocks& job_clocks, const Workers& workers)
    : members_(members),
      meetings_(meetings),
      workers_(workers),
      is_mpi_(members.front().calls.front().is_mpi()),
      trusted_edges_(members.size()) {
  // Eager sends and rooted collectives end whenever they like, so MPI's calls are placed by the job's clocks.
  if (is_mpi_ && !job_clocks.empty()) {
    take_job_clocks(job_clocks);
    for (size_t member = 1; member < job_clocks_.size() && meetings.size() > 0; ++member) {
      const ClockLine& own = job_clocks_.front()->line;
      const ClockLine& other = job_clocks_[member]->line;
      edges.push_back({members.front().rank,
                       members[member].rank,
                       {own.at_us, other.offset_at(own.at_us) - own.offset_us, other.drift - own.drift,
                        std::hypot(own.deviation_us, other.deviation_us)},
                       1});
    }
    if (!job_clocks_.empty()) return;
  }
  constexpr size_t members_in_a_task = 8;
  std::vector<std::vector<ClockSample>> samples(members.size());
  // Each member's shortest meeting, and its sample: two ends cannot truly lie further apart than that lasts.
  std::vector<std::pair<float, ClockSample>> shortest(members.size(), {HUGE_VALF, {}});
  workers.for_each_of_many((members.size() + members_in_a_task - 1) / members_in_a_task, [&](size_t task) {
    const size_t first_member = std::max<size_t>(1, task * members_in_a_task);
    const size_t end_member = std::min(members.size(), (task + 1) * members_in_a_task);
    for (size_t member = first_member; member < end_member; ++member)
      samples[member].reserve(members[member].calls.size());
    for (size_t meeting = 0; meeting < meetings.size(); ++meeting) {
      const auto attendees = meetings[meeting];
      const Call& first = call_of(attendees.front());
      if (attendees.front().member != 0 || first.has(Call::ends_apart)) continue;
      auto other = std::partition_point(attendees.begin(), attendees.end(),
                                        [&](const Attendee& one) { return one.member < first_member; });
      for (; other != attendees.end() && other->member < end_member; ++other) {
        const Call& call = call_of(*other);
        samples[other->member].push_back({first.end_us(), call.end_us() - first.end_us(), first.step});
        if (const float time_us = std::max(first.duration_us, call.duration_us);
            time_us < shortest[other->member].first)
          shortest[other->member] = {time_us, samples[other->member].back()};
      }
    }
  });
  const bool has_stated_peers = members.size() == 2 && members.front().calls.front().has(Call::has_peer);
  const double bias_us = has_stated_peers ? bound_by_causality(samples.back()) : 0;
  if (bias_us > 0) take_job_clocks(job_clocks);
  std::vector<ClockEdge> by_member(members.size());
  workers.for_each_of_many(members.size(), [&](size_t member) {
    std::vector<ClockSample> own = std::move(samples[member]);
    if (own.empty()) return;
    sort_by(own, &ClockSample::time_us);
    const ClockLine line = fit_clock_line(own);
    const auto& [shortest_us, surest] = shortest[member];
    const double most_error_us =
        shortest_us + std::abs(surest.difference_us - line.offset_at(surest.time_us));
    by_member[member] = {members.front().rank,
                         members[member].rank,
                         line,
                         static_cast<uint32_t>(own.size()),
                         find_clock_jumps(own, line),
                         is_mpi_ && !has_stated_peers
                             ? std::min(most_error_us, scheduling_us / static_cast<double>(own.size()))
                             : bias_us};
  });
  for (size_t member = 1; member < members.size(); ++member) {
    constexpr size_t fewest_to_trust = 8;
    if (by_member[member].sample_count >= fewest_to_trust) trusted_edges_[member] = edges.size();
    if (by_member[member].sample_count > 0) edges.push_back(std::move(by_member[member]));
  }
}

/// Clocks that no chain of meetings joins are of no use, but an MPI tracer has aligned those itself.
void ChannelSplit::take_job_clocks(const RankClocks& clocks) {
  for (const MemberCalls& member : members_) {
    const auto clock = clocks.find(member.rank);
    if (clock == clocks.end() ||
        (!is_mpi_ && !job_clocks_.empty() && clock->second.reference != job_clocks_.front()->reference))
      return job_clocks_.clear();
    job_clocks_.push_back(&clock->second);
  }
  for (const RankClock* clock : job_clocks_)
    clock_error_us_ = std::max(clock_error_us_, clock->line.deviation_us);
}

/// A send may stay open long after its receive, but no receive ends before its send has begun.
/// Returns how far off the samples may still be, where requests were completed together.
double ChannelSplit::bound_by_causality(std::vector<ClockSample>& samples) const {
  std::map<StepId, std::pair<double, double>> bounds_us;
  bool has_requests = false;
  for (size_t meeting = 0; meeting < meetings_.size(); ++meeting) {
    const Call& own = call_of(meetings_[meeting].front());
    const Call& other = call_of(meetings_[meeting].back());
    has_requests = has_requests || own.awaited_from_us > 0 || other.awaited_from_us > 0;
    auto& [least_us, most_us] = bounds_us.try_emplace(own.step, -HUGE_VAL, HUGE_VAL).first->second;
    // Of a request that no recorded wait completes, only the start is known.
    if ((own.has(Call::sends) ? other : own).waited_in == mpi_function_named("MPI_Irecv")) continue;
    if (own.has(Call::sends)) most_us = std::min(most_us, other.end_us() - own.start_us);
    if (own.has(Call::receives)) least_us = std::max(least_us, other.start_us - own.end_us());
  }
  for (ClockSample& sample : samples) {
    const auto [least_us, most_us] = bounds_us.at(sample.step);
    if (least_us <= most_us)
      sample.difference_us = std::clamp(is_mpi_ ? 0 : sample.difference_us, least_us, most_us);
  }
  double width_us = 1e5;  // With traffic one way only.
  for (const auto& [step, bounds] : bounds_us)
    width_us = std::min(width_us, std::abs(bounds.second - bounds.first));
  return has_requests || is_mpi_ ? std::max(1.0, width_us / 2) : 0;
}

/// 0, which needs no clock, unless the ends are plainly apart, as in a broadcast or an eager send.
double ChannelSplit::lateness_of_end_us(const Attendee& attendee, const Attendee& first) const {
  constexpr double least_apart_us = 500;
  if (!job_clocks_.empty()) {
    const auto aligned_end_us = [&](const Attendee& one) {
      const RankClock& clock = *job_clocks_[one.member];
      return clock.reference_time_us(call_of(one).end_us() - jump_in(clock.jumps_us, call_of(one).step));
    };
    const double lateness_us = aligned_end_us(attendee) - aligned_end_us(first);
    const Call& call = call_of(first);
    const bool may_end_apart =
        call.is_point_to_point() || call.has(Call::ends_apart) || call.awaited_from_us > 0;
    return may_end_apart || std::abs(lateness_us) > least_apart_us ? lateness_us : 0;
  }
  const auto index = trusted_edges_[attendee.member];
  if (first.member != 0 || !index) return 0;
  const ClockEdge& edge = edges[*index];
  const Call& own = call_of(first);
  const double lateness_us = call_of(attendee).end_us() - own.end_us() - edge.line.offset_at(own.end_us()) -
                             jump_in(edge.jumps_us, own.step);
  // Kernels that meet end within one transfer of each other, however poorly the clocks are known.
  const double transfer_us =
      own.has(Call::is_kernel) ? std::min(own.duration_us, call_of(attendee).duration_us) : HUGE_VAL;
  return std::abs(lateness_us) > least_apart_us + std::min(transfer_us, 6 * edge.line.deviation_us)
             ? lateness_us
             : 0;
}

std::vector<std::vector<MatchedCall>> ChannelSplit::split(size_t full_attendance) const {
  std::vector<std::vector<MatchedCall>> matched(members_.size());
  workers_.for_each_of_many(members_.size(), [&](size_t member) {
    matched[member].reserve(members_[member].calls.size());
    for (const Call& call : members_[member].calls) {
      matched[member].push_back(
          {call.start_us, call.duration_us, 0, call.awaited_from_us, call.transit_us, call.step});
      matched[member].back().lacks_member = members_.size() < full_attendance;
      matched[member].back().waited_in = call.waited_in;
      matched[member].back().use = static_cast<CallUse>(call.use);
      matched[member].back().wait_kind = call.has(Call::receives) ? WaitKind::late_sender
                                         : call.has(Call::sends)  ? WaitKind::late_receiver
                                                                  : WaitKind::collective;
    }
  });
  const size_t meetings_in_a_task = std::max<size_t>(64, 16384 / members_.size());
  workers_.for_each_of_many(
      (meetings_.size() + meetings_in_a_task - 1) / meetings_in_a_task, [&](size_t task) {
        const size_t end = std::min(meetings_.size(), (task + 1) * meetings_in_a_task);
        for (auto meeting = static_cast<uint32_t>(task * meetings_in_a_task); meeting < end; ++meeting)
          split_meeting(meeting, full_attendance, matched);
      });
  workers_.for_each_of_many(is_mpi_ ? members_.size() : 0,
                            [&](size_t member) { mark_held_up(members_[member].calls, matched[member]); });
  return matched;
}

/// The arrival that ends the most waiting: the last one if all stay for it, and in a broadcast the root's.
size_t ChannelSplit::most_awaited(std::span<const Attendee> attendees,
                                  const std::vector<double>& arrivals_us) const {
  std::vector<size_t> order(attendees.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by(order, [&](size_t own) { return arrivals_us[own]; });
  using Stay = std::pair<double, double>;  // Its end, and its arrival.
  std::priority_queue<Stay, std::vector<Stay>, std::greater<>> present;
  double arrivals_sum_us = 0;
  std::pair<double, size_t> most{-1, 0};
  for (const size_t index : order) {
    for (; !present.empty() && present.top().first < arrivals_us[index]; present.pop())
      arrivals_sum_us -= present.top().second;
    const double waited_us = static_cast<double>(present.size()) * arrivals_us[index] - arrivals_sum_us;
    if (waited_us >= most.first) most = {waited_us, index};
    present.emplace(arrivals_us[index] + longest_stay_us(call_of(attendees[index])), arrivals_us[index]);
    arrivals_sum_us += arrivals_us[index];
  }
  return most.second;
}

/// Most MPI libraries move a request only while its rank is in one of their calls. So a call that ends just
/// as another member begins to wait was held up until then. Returns that member if it held anyone up, and
/// moves their `releases_us` to that moment.
std::optional<size_t> ChannelSplit::find_late_waiter(std::span<const Attendee> attendees,
                                                     const std::vector<double>& arrivals_us,
                                                     std::vector<double>& releases_us) const {
  constexpr double least_held_us = 200;
  const auto delay_us = [&](const Attendee& one) { return std::fmax(0.0F, call_of(one).awaited_from_us); };
  if (std::none_of(attendees.begin(), attendees.end(),
                   [&](auto& one) { return delay_us(one) > least_held_us; }))
    return std::nullopt;
  std::vector<std::pair<double, size_t>> waits;  // Each one's start, and whose it is.
  waits.reserve(attendees.size());
  for (size_t index = 0; index < attendees.size(); ++index)
    waits.emplace_back(arrivals_us[index] + delay_us(attendees[index]), index);
  sort_items(waits);
  auto latest = waits.end();
  for (const auto& [from_us, index] : waits) {
    const double end_us = arrivals_us[index] + call_of(attendees[index]).duration_us;
    const double unexplained_us = end_us - std::max(from_us, releases_us[index]);
    if (!(unexplained_us > least_held_us)) continue;
    const double leeway_us = unexplained_us / 4;
    const auto holder = std::prev(std::partition_point(
        waits.begin(), waits.end(), [&](auto& wait) { return wait.first <= end_us + leeway_us; }));
    if (holder->first < end_us - leeway_us) continue;
    releases_us[index] = std::min(holder->first, end_us);
    if (latest == waits.end() || holder > latest) latest = holder;
  }
  return latest == waits.end() ? std::nullopt : std::optional(latest->second);
}

void ChannelSplit::split_meeting(uint32_t meeting, size_t full_attendance,
                                 std::vector<std::vector<MatchedCall>>& matched) const {
  const auto attendees = meetings_[meeting];
  if (attendees.size() < 2) return;
  thread_local std::vector<double> arrivals_us;  // Before the first attendee's end,
  thread_local std::vector<double> releases_us;  // as is the end of each one's wait.
  arrivals_us.clear();
  for (const Attendee& attendee : attendees)
    arrivals_us.push_back(lateness_of_end_us(attendee, attendees.front()) - call_of(attendee).duration_us);
  auto last = is_mpi_ && attendees.size() > 2
                  ? most_awaited(attendees, arrivals_us)
                  : static_cast<size_t>(std::max_element(arrivals_us.begin(), arrivals_us.end()) -
                                        arrivals_us.begin());
  releases_us.assign(attendees.size(), arrivals_us[last]);
  if (const auto holder = is_mpi_ ? find_late_waiter(attendees, arrivals_us, releases_us) : std::nullopt) {
    // For the others, it arrives only when it begins to wait.
    MatchedCall& call = matched[attendees[last = *holder].member][attendees[*holder].call];
    const float delay_us = std::clamp(std::exchange(call.awaited_from_us, 0), 0.0F, call.duration_us);
    call.start_us += delay_us;
    call.duration_us -= delay_us;
    releases_us[last] = arrivals_us[last];
  }
  float transfer_us = HUGE_VALF;
  for (size_t index = 0; index < attendees.size(); ++index) {
    MatchedCall& call = matched[attendees[index].member][attendees[index].call];
    double lead_us = releases_us[index] - arrivals_us[index];
    const Call& own = call_of(attendees[index]);
    if (lead_us <= longest_stay_us(own) || (must_stay(own) && lead_us <= longest_forced_stay_us(own)))
      lead_us = std::min<double>(lead_us, call.duration_us);
    call.role = index == last                               ? Role::last
                : lead_us > call.duration_us || lead_us < 0 ? Role::early
                                                            : Role::waiter;
    call.wait_us = call.role == Role::waiter ? static_cast<float>(lead_us) : 0;
    call.meeting = meeting;
    call.partner =
        index == last ? static_cast<int32_t>(attendees.size() - 1) : members_[attendees[last].member].rank;
    call.lacks_member = attendees.size() < full_attendance;
    if (call.role != Role::early) transfer_us = std::min(transfer_us, call.duration_us - call.wait_us);
  }
  // A request stays open until the program asks for it, which may be long after its data has moved.
  for (const Attendee& attendee : attendees) {
    MatchedCall& call = matched[attendee.member][attendee.call];
    if (!(call.awaited_from_us > 0)) continue;
    if (is_mpi_) call.transit_us = transfer_us;
    if (!is_mpi_ && call_of(attendee).is_point_to_point())
      call.duration_us = std::min(call.duration_us, call.wait_us + transfer_us);
  }
}

std::vector<ChannelTransfers> ChannelSplit::transfers(
    const Channel& channel, const std::vector<std::vector<MatchedCall>>& matched) const {
  std::map<std::pair<MessageKind, int>, ChannelTransfers> by_size;
  for (uint32_t meeting = 0; meeting < meetings_.size(); ++meeting) {
    const auto attendees = meetings_[meeting];
    const Call& first = call_of(attendees.front());
    if (attendees.size() < 2 || (first.size_bytes == 0 && call_of(attendees.back()).size_bytes == 0))
      continue;
    double size_bytes = 0;
    double time_us = HUGE_VAL;
    bool is_beside_computing = false;
    for (const Attendee& attendee : attendees) {
      const MatchedCall& call = matched[attendee.member][attendee.call];
      size_bytes = std::max(size_bytes, static_cast<double>(call_of(attendee).size_bytes));
      if (call.role == Role::last) is_beside_computing = call.runs_beside_computing();
      // Data that was sent early has moved before the last to come asks for it.
      const bool is_seen = !call.lacks_member && call.role != Role::early;
      time_us = std::min<double>(time_us, is_seen ? call.duration_us - call.wait_us : 0);
    }
    if (!(time_us > 0)) continue;
    if (first.is_share) size_bytes *= static_cast<double>(attendees.size());
    const MessageKind kind = first.is_point_to_point() ? MessageKind::send
                             : first.series < static_cast<uint32_t>(MessageKind::send)
                                 ? static_cast<MessageKind>(first.series)
                                 : MessageKind::other;
    ChannelTransfers& like = by_size[{kind, size_class_of(size_bytes)}];
    if (like.times_us.empty()) like = {channel, kind, first.has(Call::is_kernel)};
    like.size_bytes += size_bytes;
    like.times_us.push_back(time_us);
    like.ran_beside_computing.push_back(is_beside_computing);
  }
  std::vector<ChannelTransfers> all;
  all.reserve(by_size.size());
  for (auto& [key, like] : by_size) all.push_back(std::move(like));
  return all;
}

}  // namespace rankfold
