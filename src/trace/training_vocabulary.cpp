#include "trace/training_vocabulary.hpp"

#include <algorithm>

#include "model/training.hpp"
#include "support/text.hpp"
#include "trace/host_vocabulary.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold::vocabulary {
namespace {

using Sign = TrainingMeaning::Sign;
using Hook = TrainingMeaning::Hook;

constexpr std::array model_operators{"linear",     "conv",       "embedding", "attention",
                                     "layer_norm", "batch_norm", "rms_norm",  "matmul"};

bool holds(std::string_view name, std::string_view part) { return name.find(part) != std::string_view::npos; }

Sign sign_of_operator(std::string_view name) {
  if (is_communication_operator(name)) {
    if (holds(name, "wait") || holds(name, "wrap")) return Sign::none;
    return is_point_to_point(message_kind(name)) ? Sign::transfer : Sign::collective;
  }
  if (name.starts_with("autograd::engine::") || holds(name, "_backward") || holds(name, "reducer::"))
    return Sign::backward;
  if (name.starts_with("Torch-Compiled Region")) return Sign::model_operator;
  const bool is_of_model =
      name.ends_with("mm") || std::any_of(model_operators.begin(), model_operators.end(),
                                          [&](const char* part) { return holds(name, part); });
  return name.starts_with("aten::") && is_of_model ? Sign::model_operator : Sign::none;
}

Sign sign_of_range(std::string_view name) {
  if (name.starts_with("Optimizer.")) return Sign::optimiser;
  const std::string letters = lower_case(name);
  // A schedule's range may name both.
  if (holds(letters, "forward") == holds(letters, "backward"))
    return holds(letters, "optimizer") || holds(letters, "optimiser") ? Sign::optimiser : Sign::none;
  return holds(letters, "forward") ? Sign::forward : Sign::backward;
}

uint8_t traits_of(std::string_view name) {
  static constexpr auto traits = std::to_array<std::pair<std::string_view, uint8_t>>(
      {{"DistributedDataParallel.", Habits::replicates},
       {"FSDP::forward_prefetch", Habits::shards | Habits::prefetches},
       {"FSDP::", Habits::shards},
       {"FullyShardedDataParallel.", Habits::shards},
       {"Torch-Compiled Region", Habits::compiles},
       {"TorchDynamo", Habits::compiles},
       {"dynamo", Habits::compiles},
       {"enumerate(DataLoader)#_SingleProcess", Habits::loads_itself},
       {"enumerate(DataLoader)#_MultiProcessing", Habits::has_loader_workers}});
  for (const auto& [prefix, own] : traits) {
    if (name.starts_with(prefix)) return own;
  }
  return 0;
}

}  // namespace

TrainingMeaning training_meaning(Category category, std::string_view name) {
  const bool is_frame = category == Category::frame;
  if (!is_frame && category != Category::operation && category != Category::annotation) return {};
  if (is_frame && module_named(name)) return {.sign = Sign::forward, .is_module = true};
  TrainingMeaning meaning{.traits = is_frame ? uint8_t{0} : traits_of(name)};
  if (host_meaning(category, name).cause == Cause::data_loading) meaning.sign = Sign::batch;
  if (is_frame || meaning.sign == Sign::batch) return meaning;
  // Nsight Systems has operators only as ranges.
  const bool is_operator = category == Category::operation || name.starts_with("aten::");
  meaning.sign = is_operator ? sign_of_operator(name) : sign_of_range(name);
  if (name.ends_with("autograd::AccumulateGrad")) meaning.hook = Hook::gradient_ready;
  if (holds(name, "reducer::")) meaning.hook = Hook::bucket_copy;
  if ((meaning.traits & Habits::shards) != 0 && !name.ends_with(".forward")) meaning.hook = Hook::shard;
  meaning.gathers_weights = name.starts_with("FSDP::all_gather");
  return meaning;
}

}  // namespace rankfold::vocabulary
