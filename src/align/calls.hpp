#pragma once

#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#include "model/message.hpp"
#include "model/rank_set.hpp"
#include "model/steps.hpp"

/// Matching sees each message as a call to a meeting of ranks. docs/diagnosis.md has the method.
namespace rankfold {

/// A message, reduced to what matching needs.
struct Call {
  enum Trait : uint8_t {
    sends = 1,
    receives = 2,
    ends_apart = 4,  // As in a broadcast, so its end says nothing of clocks.
    has_peer = 8,
    has_name = 16,
    has_sequence = 32,
    is_bare_kernel = 64,
    is_kernel = 128,
  };

  double start_us;
  float duration_us;
  /// After its start. Infinite if computing hid all of it, and unknown if the profile does not tell.
  float awaited_from_us;
  float transit_us;  // As the profiler measured it, or unknown.
  StepId step;
  uint32_t label;        // Of a collective: its sequence number, or its name's hash. Otherwise its tag.
  uint32_t series : 24;  // Of a collective: its kind's hash. Otherwise its peer's address.
  uint8_t traits;
  uint64_t size_bytes : 52;  // 0 if unknown.
  uint64_t is_share : 1;     // The size is one member's part of the whole.
  uint64_t waited_in : 8;    // An MpiFunction.
  uint64_t use : 3;          // A CallUse.

  [[nodiscard]] double end_us() const { return start_us + duration_us; }
  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }
  [[nodiscard]] bool is_mpi() const { return waited_in != 0; }
  [[nodiscard]] bool is_point_to_point() const { return has(sends) || has(receives); }
};

/// Ends a group's name in the key of the MPI messages to some of its members. Those of a whole job would not
/// fit in one process, and a receive from any source needs only the messages to its own rank.
constexpr std::string_view receivers_mark = "\tto ";

inline std::string_view group_in_key(std::string_view key) { return key.substr(0, key.find(receivers_mark)); }

/// One rank's calls in one group.
struct MemberCalls {
  Rank rank = 0;
  int32_t address = -1;  // By which peers name it: its position in the group if that is known, else its rank.
  std::vector<Call> calls;
  uint32_t host = 0;  // A hash of its name; 0 if unknown.

  static auto fields(auto& self) { return std::tie(self.rank, self.address, self.calls, self.host); }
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
  float awaited_from_us;
  float transit_us;  // As in Call; of an MPI request, as its quickest member shows.
  StepId step;
  uint32_t meeting;  // Within the channel.
  int32_t partner;   // The last rank to arrive; for that rank itself, the number of the others.
  Role role;
  bool lacks_member : 1;  // So the transfer may hide a wait for a rank that we cannot see.
  CallUse use : 3;
  WaitKind wait_kind : 2;
  MpiFunction waited_in;
  uint8_t held_up_255ths;  // Of its transfer: the part beyond what the quicker of its like take.

  [[nodiscard]] double end_us() const { return start_us + duration_us; }
  /// For most of its time, which then says little of its transfer.
  [[nodiscard]] bool runs_beside_computing() const { return 2 * awaited_from_us > duration_us; }
};

/// The meetings of one kind and size on one channel, at which all members were seen.
struct ChannelTransfers {
  Channel channel;
  MessageKind kind = MessageKind::other;
  bool is_kernel = false;
  double size_bytes = 0;                   // Their sum. An all-gather counts with what it gathers.
  std::vector<double> times_us;            // Of each, without any waiting.
  std::vector<bool> ran_beside_computing;  // For each: whether most of it did, on the last member to come.
};

/// Equal for sizes within about 2 % of each other.
inline int size_class_of(double size) { return static_cast<int>(std::floor(32 * std::log2(size))); }

/// One rank's calls on one channel.
struct ChannelCalls {
  Rank rank = 0;
  Channel channel;
  std::vector<MatchedCall> calls;

  static auto fields(auto& self) { return std::tie(self.rank, self.channel, self.calls); }
};

}  // namespace rankfold
