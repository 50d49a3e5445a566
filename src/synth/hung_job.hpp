#pragma once

#include <array>
#include <vector>

#include "synth/program.hpp"

namespace rankfold::synth {

/// A rank's part in one operation, as a flight recorder counts it.
struct RecorderStep {
  Instruction instruction;
  int64_t sequence = 0;           // Within its group.
  std::array<int64_t, 2> posted;  // Sends, and receives, on its channel so far.
};

/// Runs a job's calls, without times, until the planted hang has stopped every rank.
class HungJob {
 public:
  struct RankState {
    size_t ended = 0;     // A count of its steps,
    size_t enqueued = 0;  // as is this.
    bool is_culprit = false;
    bool is_frozen = false;
  };

  explicit HungJob(const JobSpec& spec);

  [[nodiscard]] const std::vector<RecorderStep>& steps_of(Rank rank) const {
    return stages_[spec.layout.pipeline_index(rank)];
  }
  /// What the rank really called, which for a culprit may be the wrong thing.
  [[nodiscard]] RecorderStep call_of(Rank rank, size_t index) const;
  /// Without those that the job stopped before they reached their fault, and the dead that would have had to
  /// wait anyway.
  [[nodiscard]] RankSet culprits() const;

  const JobSpec& spec;
  std::vector<RankState> ranks;

 private:
  bool advance();
  void plant();
  [[nodiscard]] bool is_awaited(Rank rank) const;
  [[nodiscard]] bool has_posted(Rank rank, Channel channel, size_t direction, int64_t count) const;
  [[nodiscard]] bool can_transfer(Rank rank, const RecorderStep& step) const;

  std::vector<std::vector<RecorderStep>> stages_;
};

inline bool is_transfer(const Instruction& instruction) {
  return instruction.kind >= Instruction::Kind::send;
}
Rank neighbour_of(const Layout& layout, Rank rank, Channel channel);

}  // namespace rankfold::synth
