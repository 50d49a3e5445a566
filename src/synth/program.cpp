#include "synth/program.hpp"

#include <algorithm>

namespace rankfold::synth {
namespace {

using Kind = Instruction::Kind;

constexpr double forward_block_us = 2000;  // Attention or feed-forward; backward takes twice as long.
constexpr double optimiser_layer_us = 600;
constexpr double activation_mb = 8.388608;
constexpr double layer_gradients_mb = 25.165824;

class ProgramWriter {
 public:
  ProgramWriter(const JobSpec& spec, int32_t stage)
      : spec_(spec), has_previous_(stage > 0), has_next_(stage + 1 < spec.layout.pipeline) {
    const int32_t count = spec.microbatches;
    // GPipe is 1F1B with a warm-up that takes in every microbatch.
    const int32_t warm_up =
        spec.schedule == Schedule::gpipe ? count : std::min(count, spec.layout.pipeline - stage - 1);
    for (int32_t batch = 0; batch < warm_up; ++batch) {
      exchange(Channel::previous_stage, Kind::receive);
      pass(/*is_backward=*/false);
      exchange(Channel::next_stage, Kind::send);
    }
    if (warm_up < count) exchange(Channel::previous_stage, Kind::receive);
    for (int32_t batch = warm_up; batch < count; ++batch) {
      pass(/*is_backward=*/false);
      exchange(Channel::next_stage, Kind::send_and_receive);
      pass(/*is_backward=*/true);
      exchange(Channel::previous_stage, batch + 1 < count ? Kind::send_and_receive : Kind::send);
    }
    for (int32_t batch = 0; batch < warm_up; ++batch) {
      exchange(Channel::next_stage, Kind::receive);
      pass(/*is_backward=*/true);
      exchange(Channel::previous_stage, Kind::send);
    }
    update_weights();
  }

  Program program;

 private:
  void exchange(Channel neighbour, Kind kind) {
    if (neighbour == Channel::previous_stage ? has_previous_ : has_next_)
      program.push_back({kind, neighbour, "", activation_mb});
  }

  void collective(Channel channel, std::string_view name, double size_mb, Kind kind = Kind::collective) {
    if (members_of(spec_.layout, 0, channel).size() > 1) program.push_back({kind, channel, name, size_mb});
  }

  void pass(bool is_backward) {
    const bool gradients_are_final = is_backward && ++backward_count_ == spec_.microbatches;
    for (int32_t layer = 0; layer < spec_.layers_per_stage; ++layer) {
      for (int block = 0; block < 2; ++block) {
        collective(Channel::tensor, "allGather", activation_mb);
        program.push_back({.compute_us = forward_block_us * (is_backward ? 2 : 1)});
        collective(Channel::tensor, "reduceScatter", activation_mb);
      }
      if (gradients_are_final && spec_.overlaps_gradients) {
        collective(Channel::data, "reduceScatter", layer_gradients_mb, Kind::background_collective);
      }
    }
  }

  void update_weights() {
    const double gradients_mb = layer_gradients_mb * spec_.layers_per_stage;
    collective(Channel::data, "reduceScatter", gradients_mb,
               spec_.overlaps_gradients ? Kind::await_background : Kind::collective);
    collective(Channel::world, "allReduce", 4e-6);  // The gradient's norm.
    program.push_back({.compute_us = optimiser_layer_us * spec_.layers_per_stage});
    collective(Channel::data, "allGather", gradients_mb);
  }

  const JobSpec& spec_;
  bool has_previous_;
  bool has_next_;
  int32_t backward_count_ = 0;
};

}  // namespace

Program program_of_stage(const JobSpec& spec, int32_t stage) { return ProgramWriter(spec, stage).program; }

RankSet members_of(const Layout& layout, Rank rank, Channel channel) {
  const int32_t stage_size = layout.ranks_per_stage();
  switch (channel) {
    case Channel::tensor:
      return RankSet::progression(rank - layout.tensor_index(rank), 1, layout.tensor);
    case Channel::data:
      return RankSet::progression(rank - layout.data_index(rank) * layout.tensor, layout.tensor, layout.data);
    case Channel::world:
      return RankSet::first(layout.world_size());
    case Channel::previous_stage:
      return RankSet::progression(rank - stage_size, stage_size, 2);
    case Channel::next_stage:
      return RankSet::progression(rank, stage_size, 2);
    default:
      return RankSet::progression(rank, 1, 1);
  }
}

RankSet pipeline_of(const Layout& layout, Rank rank) {
  return RankSet::progression(rank % layout.ranks_per_stage(), layout.ranks_per_stage(), layout.pipeline);
}

}  // namespace rankfold::synth
