#include "hangs/hang_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/names.hpp"
#include "support/text.hpp"

namespace rankfold::hangs {
namespace {

std::string hosts_of(const RankSet& ranks, const RankSites& sites) {
  constexpr size_t most_hosts = 4;
  std::set<std::string> hosts;
  for (const Rank rank : ranks.to_vector()) {
    const auto site = sites.find(rank);
    if (const auto host = site == sites.end() ? std::nullopt : site->second.host) hosts.insert(host->label());
  }
  if (hosts.empty()) return "";
  return fmt::format(" (on {})", hosts.size() > most_hosts ? counted(hosts.size(), "host")
                                                           : join({hosts.begin(), hosts.end()}, ", "));
}

/// "all_to_all 45265 of the expert group"
std::string call_words(const RecordedCall& call, const Snapshot& snapshot, bool has_many_groups = false) {
  const std::string role = group_words(snapshot.group_of(call).role, std::string(stated_name(call.group)));
  if (is_point_to_point(call.kind)) return fmt::format("a {} in {}", call.operation, role);
  return fmt::format("{} {} of {}{}", call.operation, call.sequence, role,
                     has_many_groups && role.starts_with("the") ? "s" : "");
}

std::string at(const OwnedText& location) { return location ? ", at " + *location : ""; }

std::string fault_words(const Hang& hang, const Snapshot& snapshot, const OwnedText& location) {
  const std::string call = call_words(*hang.call, snapshot, hang.has_many_groups);
  const bool is_one = hang.culprits.size() == 1;
  const std::string missed = (is_point_to_point(hang.call->kind) ? "answered " : "entered ") + call;
  switch (hang.cause) {
    case Cause::never_arrived:
      return fmt::format(
          "never {}.{}", missed,
          location ? fmt::format(" {} last call was at {}.", is_one ? "Its" : "Their", *location) : "");
    case Cause::no_dump:
      if (hang.doubt == Doubt::unreadable_dump)
        return fmt::format("may never have {}: others wait there, and no dump that could be read shows why.",
                           missed);
      return fmt::format("left no usable dump, and never {}{}.", missed,
                         hang.call->location ? ", which others called at " + *hang.call->location : "");
    case Cause::never_finished:
      return fmt::format("never finished {}{}{}.", call, at(location),
                         hang.doubt == Doubt::all_entered ? "" : ", though other members got further");
    case Cause::mismatch:
      if (hang.usual == nullptr)
        return fmt::format("made {} as {}{}, unlike the members of other such groups.", call,
                           hang.call->terms, at(location));
      return fmt::format("made {} as {}{}, where others made {}{}.", call, hang.call->terms, at(location),
                         hang.usual->terms, hang.usual->location == location ? "" : at(hang.usual->location));
    default:
      if (hang.doubt == Doubt::whole_cycle)
        return fmt::format("wait for each other in a cycle, the first in {}{}.", call, at(location));
      return fmt::format("called {} out of turn{}{}.", call, at(location),
                         hang.usual != nullptr
                             ? fmt::format(", while others wait for {} in {}{}", is_one ? "it" : "them",
                                           call_words(*hang.usual, snapshot), at(hang.usual->location))
                             : "");
  }
}

std::string waiting_words(const Hang& hang, const Snapshot& snapshot) {
  const size_t count = hang.waiting.size();
  if (count == 0) return "";
  const auto through_transfers = std::count_if(hang.waiting.begin(), hang.waiting.end(), [&](auto& wait) {
    return is_point_to_point(snapshot[wait.first]->current.front().kind);
  });
  return fmt::format(
      " {} {} for {}{}.", counted(count, "rank"), count == 1 ? "waits" : "wait",
      hang.culprits.size() == 1 ? "it" : "them",
      through_transfers > 0 ? fmt::format(", {} through the pipeline", through_transfers) : "");
}

std::string advice_for(const Hang& hang, const Snapshot& snapshot) {
  const RankPosition* culprit = snapshot[hang.culprits.at(0)];
  switch (hang.cause) {
    case Cause::never_arrived:
      return std::string(
                 "The host is stuck, or has left the loop: take its stack with `py-spy dump`, and look for a "
                 "data loader, a lock or file I/O.") +
             (culprit != nullptr && !culprit->records_transfers
                  ? " Gloo records no sends or receives, so it may also be blocked in one."
                  : "");
    case Cause::no_dump:
      if (hang.doubt == Doubt::unreadable_dump)
        return "See the warning about the dump, put that right, and merge again.";
      return "The process died or froze: read its log and its host's `dmesg` for a crash or an out-of-memory "
             "kill, and restart without that host.";
    case Cause::never_finished:
      return "The device or its link failed: look for Xid or link errors in the host's `dmesg`, and restart "
             "without that host.";
    case Cause::mismatch:
      return "Every member must make the same call, of the same size and type: look for a branch or a shape "
             "that depends on the rank or its data. TORCH_DISTRIBUTED_DEBUG=DETAIL stops at the first "
             "mismatch.";
    default:
      return "Ranks must make their calls in the same order: look there for a branch that only some ranks "
             "take.";
  }
}

OwnedText doubt_words(const Hang& hang) {
  switch (hang.doubt) {
    case Doubt::one_of_unseen:
      return "One of these is enough to explain it, and the others may only have lost their dumps.";
    case Doubt::unstated_size:
      return "The dumps do not state the job's size, so the rank is a guess; give --expected-ranks. If no "
             "rank is missing, the network failed.";
    case Doubt::all_entered:
      return "All members entered it, and nothing tells them apart; TORCH_NCCL_ENABLE_TIMING=1 records whose "
             "device began.";
    case Doubt::no_minority:
      return "Neither side is a clear minority.";
    case Doubt::whole_cycle:
      return "No rank's earlier rounds show which of them left the order.";
    case Doubt::only_own_rounds:
      return "Only its own earlier rounds speak against it, and the recorder may not hold a whole step; "
             "raise TORCH_FR_BUFFER_SIZE.";
    case Doubt::odd_waiter:
      return "The call that waits for it differs from the caller's earlier rounds, and may itself be wrong.";
    case Doubt::others_unexplained:
      return fmt::format("It does not explain the wait of {}.", ranks_in_words(hang.doubted));
    case Doubt::others_unseen:
      return fmt::format(
          "There is no dump of {} either. The waits need no other culprit, but do not rule one out.",
          ranks_in_words(hang.doubted));
    case Doubt::others_idle:
      return fmt::format("Nobody waits for {} yet, which may be stuck in host code too.",
                         ranks_in_words(hang.doubted));
    case Doubt::beside_other_culprit:
      return "It may only have lost its dump, and be held up by another of the ranks named here.";
    case Doubt::outdated_dump:
      return "Its dump is older than the hang: it was written as the rank failed, or is left from an earlier "
             "run.";
    case Doubt::unreadable_dump:
      return "Its dump may be one that could not be read, and may show it waiting like the others.";
    case Doubt::passed_transfer:
      return "A send or a receive that it posted earlier never ended, and it may be waiting for that.";
    case Doubt::only_counts:
      return "Some dumps hold only counts of calls, which do not tell their kind or order; set "
             "TORCH_FR_BUFFER_SIZE=2000.";
    default:
      return std::nullopt;
  }
}

}  // namespace

HangWords words_for(const Hang& hang, const Snapshot& snapshot, const RankSites& sites) {
  static constexpr std::array causes{"never_arrived", "no_dump", "never_finished", "mismatch", "deadlock"};
  const RankPosition* culprit = snapshot[hang.culprits.at(0)];
  OwnedText location = hang.call->location;
  if (hang.cause == Cause::never_arrived)
    location = culprit != nullptr && culprit->last_ended ? culprit->last_ended->location : std::nullopt;
  return {causes.at(static_cast<size_t>(hang.cause)), location,
          fmt::format("R{}{} {}{}", ranks_in_words(hang.culprits).substr(1), hosts_of(hang.culprits, sites),
                      fault_words(hang, snapshot, location), waiting_words(hang, snapshot)),
          advice_for(hang, snapshot), doubt_words(hang)};
}

std::string progress_words(const Snapshot& snapshot) {
  if (snapshot.unseen.size() - snapshot.moving.size() == snapshot.world_size())
    return "The dumps hold no calls, so they cannot tell. Set TORCH_FR_BUFFER_SIZE=2000 before the job "
           "starts.";
  if (!snapshot.moving.empty())
    return "The job was not hung: it was still making progress while the dumps were taken.";
  if (snapshot.stops.empty())
    return "The job was not hung in communication: every recorded call has finished.";
  const auto passed =
      std::find_if(snapshot.stops.begin(), snapshot.stops.end(), [](auto& stop) { return stop.was_passed; });
  if (passed != snapshot.stops.end()) {
    return fmt::format(
        "The job was not hung, as far as the dumps tell: no rank waits for another. Only {} had yet to "
        "finish {}; if that never happened, suspect the device or its link.",
        ranks_in_words(RankSet(passed->present)), call_words(*passed->call, snapshot));
  }
  return fmt::format(
      "The job was not hung, as far as the dumps tell: no rank waits for another. All members had entered "
      "{}; if that never finished, suspect their devices or the network.",
      call_words(*snapshot.stops.front().call, snapshot));
}

}  // namespace rankfold::hangs
