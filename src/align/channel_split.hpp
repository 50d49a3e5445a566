#pragma once

#include <optional>

#include "align/calls.hpp"
#include "align/clocks.hpp"
#include "align/meetings.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// Works out who waited for whom in the meetings of one channel, and how its members' clocks differ.
class ChannelSplit {
 public:
  /// `job_clocks` may be empty.
  ChannelSplit(const std::vector<MemberCalls>& members, const Meetings& meetings,
               const RankClocks& job_clocks, const Workers& workers);

  /// For each member, its calls. Those that meet nobody are left unmatched.
  [[nodiscard]] std::vector<std::vector<MatchedCall>> split(size_t full_attendance) const;

  /// From what split() gave. Only of calls that have sizes.
  [[nodiscard]] std::vector<ChannelTransfers> transfers(
      const Channel& channel, const std::vector<std::vector<MatchedCall>>& matched) const;

  std::vector<ClockEdge> edges;

 private:
  [[nodiscard]] const Call& call_of(const Attendee& attendee) const {
    return members_[attendee.member].calls[attendee.call];
  }

  void split_meeting(uint32_t meeting, size_t full_attendance,
                     std::vector<std::vector<MatchedCall>>& matched) const;
  void take_job_clocks(const RankClocks& clocks);
  [[nodiscard]] size_t most_awaited(std::span<const Attendee> attendees,
                                    const std::vector<double>& arrivals_us) const;
  [[nodiscard]] std::optional<size_t> find_late_waiter(std::span<const Attendee> attendees,
                                                       const std::vector<double>& arrivals_us,
                                                       std::vector<double>& releases_us) const;
  [[nodiscard]] double longest_stay_us(const Call& call) const;
  double bound_by_causality(std::vector<ClockSample>& samples) const;
  [[nodiscard]] double lateness_of_end_us(const Attendee& attendee, const Attendee& first) const;

  const std::vector<MemberCalls>& members_;
  const Meetings& meetings_;
  const Workers& workers_;
  std::vector<const RankClock*>
      job_clocks_;             // By member, where they place calls better than the calls' own ends.
  double clock_error_us_ = 0;  // The largest of theirs.
  bool is_mpi_;
  std::vector<std::optional<size_t>> trusted_edges_;  // By member; each is from the first member.
};

}  // namespace rankfold
