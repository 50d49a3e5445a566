#include "synth/interleaving.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace rankfold::synth {
namespace {

struct Pass {
  bool is_backward;
  int32_t depth;  // Of its chunk in the model.
  int32_t microbatch;
};

/// The order of Narayanan et al. (SC 2021): a warm-up, then one forward and one backward in turn.
Pass pass_of(int32_t stage, int32_t place, int32_t stage_count, int32_t microbatches) {
  const int32_t count = chunks_per_stage * microbatches;
  const int32_t warm_up =
      std::min(count, 2 * (stage_count - stage - 1) + (chunks_per_stage - 1) * stage_count);
  const bool is_cooling = place >= 2 * count - warm_up;
  const bool is_backward = is_cooling || (place >= warm_up && (place - warm_up) % 2 == 1);
  const int32_t index = is_cooling        ? place - count
                        : place < warm_up ? place
                                          : (place - warm_up) / 2 + (is_backward ? 0 : warm_up);
  const int32_t chunk = index / stage_count % chunks_per_stage;
  return {is_backward, (is_backward ? chunks_per_stage - 1 - chunk : chunk) * stage_count + stage,
          index / (chunks_per_stage * stage_count) * stage_count + index % stage_count};
}

}  // namespace

std::vector<std::vector<Turn>> interleave(int32_t stage_count, int32_t microbatches) {
  using enum Turn::Kind;
  const int32_t depth = chunks_per_stage * stage_count;
  // Each stage's turns by their time in an even pipeline, then transfers before passes, then by sender.
  std::vector<std::map<std::tuple<int64_t, bool, int32_t>, Turn>> timed(static_cast<size_t>(stage_count));
  std::map<std::tuple<bool, int32_t, int32_t>, int64_t> ready_at;   // By direction, depth and microbatch.
  std::vector<std::pair<int32_t, int64_t>> progress(timed.size());  // Passes made, and when the last ended.
  for (int32_t microbatch = 0; microbatch < microbatches; ++microbatch) ready_at[{false, 0, microbatch}] = 0;
  while (!ready_at.empty()) {
    for (int32_t stage = 0; stage < stage_count; ++stage) {
      for (auto& [count, now] = progress[stage]; count < 2 * chunks_per_stage * microbatches; ++count) {
        const Pass pass = pass_of(stage, count, stage_count, microbatches);
        const auto ready = ready_at.extract({pass.is_backward, pass.depth, pass.microbatch});
        if (!ready) break;
        now = std::max(now, ready.mapped());
        timed[stage][{now, true, stage}] = {pass.is_backward ? backward : forward,
                                            pass.microbatch + 1 == microbatches};
        now += pass.is_backward ? 2 : 1;
        const int32_t next = pass.depth + (pass.is_backward ? -1 : 1);
        if (next >= 0)
          ready_at[{pass.is_backward || next == depth, std::min(next, depth - 1), pass.microbatch}] = now;
        if (next < 0 || next == depth) continue;
        timed[stage][{now, false, stage}] = {pass.is_backward ? send_back : send_on};
        timed[next % stage_count][{now, false, stage}] = {pass.is_backward ? receive_from_next
                                                                           : receive_from_previous};
      }
    }
  }
  std::vector<std::vector<Turn>> turns(timed.size());
  for (size_t stage = 0; stage < timed.size(); ++stage) {
    for (const auto& [order, turn] : timed[stage]) turns[stage].push_back(turn);
  }
  return turns;
}

}  // namespace rankfold::synth
