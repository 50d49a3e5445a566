#include "synth/program.hpp"

#include <algorithm>

#include "synth/interleaving.hpp"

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
    spec.schedule == Schedule::interleaved ? take_turns(stage) : fill_and_drain(stage);
    update_weights();
  }

  Program program;

 private:
  void take_turns(int32_t stage) {
    using enum Turn::Kind;
    const auto turns = interleave(spec_.layout.pipeline, spec_.microbatches);
    for (const auto [kind, is_last] : turns[stage]) {
      if (kind == forward || kind == backward) {
        pass_layers(kind == backward, spec_.layers_per_stage / chunks_per_stage, is_last);
      } else {
        program.push_back(
            {kind == send_on || kind == send_back ? Kind::send : Kind::receive,
             kind == send_on || kind == receive_from_next ? Channel::next_stage : Channel::previous_stage, "",
             activation_mb});
      }
    }
  }

  void fill_and_drain(int32_t stage) {
    const int32_t count = spec_.microbatches;
    // GPipe is 1F1B with a warm-up that takes in every microbatch.
    const int32_t warm_up =
        spec_.schedule == Schedule::gpipe ? count : std::min(count, spec_.layout.pipeline - stage - 1);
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
  }

  void exchange(Channel neighbour, Kind kind) {
    if (neighbour == Channel::previous_stage ? has_previous_ : has_next_)
      program.push_back({kind, neighbour, "", activation_mb});
  }

  void collective(Channel channel, std::string_view name, double size_mb, Kind kind = Kind::collective) {
    if (members_of(spec_, 0, channel).size() > 1) program.push_back({kind, channel, name, size_mb});
  }

  void pass(bool is_backward) {
    pass_layers(is_backward, spec_.layers_per_stage, is_backward && ++backward_count_ == spec_.microbatches);
  }

  void pass_layers(bool is_backward, int32_t layer_count, bool is_last_microbatch) {
    for (int32_t layer = 0; layer < layer_count; ++layer) {
      if (spec_.shards_weights) collective(Channel::data, "allGather", layer_gradients_mb);
      for (const bool has_experts : {false, true}) {
        collective(Channel::tensor, "allGather", activation_mb);
        if (has_experts) collective(Channel::expert, "alltoall", activation_mb);
        program.push_back({.compute_us = forward_block_us * (is_backward ? 2 : 1)});
        if (has_experts) collective(Channel::expert, "alltoall", activation_mb);
        collective(Channel::tensor, "reduceScatter", activation_mb);
      }
      if (is_backward && (spec_.shards_weights || (is_last_microbatch && spec_.overlaps_gradients)))
        collective(Channel::data, "reduceScatter", layer_gradients_mb,
                   spec_.overlaps_gradients ? Kind::background_collective : Kind::collective);
    }
  }

  void update_weights() {
    const double gradients_mb = layer_gradients_mb * spec_.layers_per_stage;
    if (spec_.overlaps_gradients || !spec_.shards_weights)
      collective(Channel::data, "reduceScatter", gradients_mb,
                 spec_.overlaps_gradients ? Kind::await_background : Kind::collective);
    collective(Channel::world, "allReduce", 4e-6);  // The gradient's norm.
    program.push_back({.compute_us = optimiser_layer_us * spec_.layers_per_stage, .is_optimiser = true});
    if (!spec_.shards_weights) collective(Channel::data, "allGather", gradients_mb);
  }

  const JobSpec& spec_;
  bool has_previous_;
  bool has_next_;
  int32_t backward_count_ = 0;
};

}  // namespace

Program program_of_stage(const JobSpec& spec, int32_t stage) { return ProgramWriter(spec, stage).program; }

RankSet members_of(const JobSpec& spec, Rank rank, Channel channel) {
  const Layout& layout = spec.layout;
  const int32_t stage_size = layout.ranks_per_stage();
  switch (channel) {
    case Channel::tensor:
      return RankSet::progression(rank - layout.tensor_index(rank), 1, layout.tensor);
    case Channel::data:
      return RankSet::progression(rank - layout.data_index(rank) * layout.tensor, layout.tensor, layout.data);
    case Channel::world:
      return RankSet::first(layout.world_size());
    case Channel::expert:
      return RankSet::progression(rank - layout.data_index(rank) % spec.expert_size * layout.tensor,
                                  layout.tensor, spec.expert_size);
    case Channel::previous_stage:
    case Channel::next_stage: {
      const Rank other =
          (rank + layout.world_size() + (channel == Channel::next_stage ? stage_size : -stage_size)) %
          layout.world_size();
      return RankSet::progression(std::min(rank, other), std::abs(rank - other), 2);
    }
    default:
      return RankSet::progression(rank, 1, 1);
  }
}

RankSet pipeline_of(const Layout& layout, Rank rank) {
  return RankSet::progression(rank % layout.ranks_per_stage(), layout.ranks_per_stage(), layout.pipeline);
}

}  // namespace rankfold::synth
