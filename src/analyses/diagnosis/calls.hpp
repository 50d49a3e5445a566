#pragma once

#include <cstdint>
#include <limits>
#include <tuple>
#include <vector>

#include "model/names.hpp"
#include "model/rank_set.hpp"

/// The diagnosis sees each operation as a call to a meeting of ranks. docs/diagnosis.md has the method.
namespace rankfold::diagnosis {

using StepId = int32_t;
constexpr StepId unmarked_step = std::numeric_limits<StepId>::min();

inline StepId step_id_of(Text step) {
  const int64_t number = step_number(step).value_or(unmarked_step);
  return number == static_cast<StepId>(number) ? static_cast<StepId>(number) : unmarked_step;
}

/// An operation, reduced to what matching needs.
struct Call {
  enum Trait : uint8_t { sends = 1, receives = 2, is_rooted = 4 };

  double start_us;
  float duration_us;
  StepId step;
  uint32_t name_hash;
  uint16_t kind_hash;
  uint8_t traits;

  [[nodiscard]] double end_us() const { return start_us + duration_us; }
  [[nodiscard]] bool is_point_to_point() const { return (traits & (sends | receives)) != 0; }
};

/// Ranks that meet again and again: a group's members in collectives, or a sender and its receiver.
struct Channel {
  uint64_t id = 0;
  uint32_t group_hash = 0;
  bool is_collective = false;
  RankSet members;

  static auto fields(auto& self) {
    return std::tie(self.id, self.group_hash, self.is_collective, self.members);
  }
};

enum class Role : uint8_t {
  unmatched,
  last,    // Arrived last; the others report to it.
  waiter,  // Could not end before the last had come.
  early,   // Ended before the last had come, as an eager send does.
};

/// A call and what matching found out about it.
struct MatchedCall {
  double start_us;
  float duration_us;
  float wait_us;
  StepId step;
  uint32_t meeting;  // Within the channel.
  int32_t partner;   // The last rank to arrive; for that rank itself, the number of the others.
  Role role;
  bool lacks_member;  // So the transfer may hide a wait for a rank that we cannot see.

  [[nodiscard]] double end_us() const { return start_us + duration_us; }
};

/// One rank's calls on one channel.
struct ChannelCalls {
  Rank rank = 0;
  Channel channel;
  std::vector<MatchedCall> calls;

  static auto fields(auto& self) { return std::tie(self.rank, self.channel, self.calls); }
};

}  // namespace rankfold::diagnosis
