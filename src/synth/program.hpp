#pragma once

#include <string_view>
#include <vector>

#include "synth/job_spec.hpp"

namespace rankfold::synth {

/// Whom an instruction meets.
enum class Channel : uint8_t { none, tensor, data, expert, world, previous_stage, next_stage };

/// One thing that every rank of a pipeline stage does in each step.
struct Instruction {
  enum class Kind : uint8_t {
    compute,
    collective,
    background_collective,  // Queued behind the others of its kind, while the rank goes on.
    await_background,
    send,
    receive,
    send_and_receive,
  };

  Kind kind = Kind::compute;
  Channel channel = Channel::none;
  std::string_view collective;  // "allReduce"
  double size_mb = 0;
  double compute_us = 0;
  bool is_optimiser = false;
};

using Program = std::vector<Instruction>;

/// One step of Megatron-style training with sequence parallelism and a sharded optimiser.
Program program_of_stage(const JobSpec& spec, int32_t stage);

/// The ranks that `rank` meets on `channel`, itself included.
RankSet members_of(const JobSpec& spec, Rank rank, Channel channel);
/// All stages of the pipeline that `rank` is in.
RankSet pipeline_of(const Layout& layout, Rank rank);

}  // namespace rankfold::synth
