#pragma once

#include <cstdint>
#include <vector>

namespace rankfold::synth {

/// One thing that a stage of an interleaved pipeline does.
struct Turn {
  enum class Kind : uint8_t {
    forward,
    backward,
    send_on,
    receive_from_previous,
    send_back,
    receive_from_next
  };

  Kind kind = Kind::forward;
  bool is_last_microbatch = false;
};

constexpr int32_t chunks_per_stage = 2;

/// One step of each stage, which holds two chunks of the model: the last stage feeds the first one's second.
/// Transfers stand in one order on all stages, so none can block another for ever.
std::vector<std::vector<Turn>> interleave(int32_t stage_count, int32_t microbatches);

}  // namespace rankfold::synth
