#include "readers/trace/device_mesh.hpp"

namespace rankfold::kineto {

std::optional<Layout> layout_of_mesh(const Groups& groups, int32_t world_size) {
  static constexpr auto dimensions =
      std::to_array<std::pair<std::string_view, int32_t Layout::*>>({{"tp", &Layout::tensor},
                                                                     {"tensor_parallel", &Layout::tensor},
                                                                     {"cp", &Layout::context},
                                                                     {"pp", &Layout::pipeline},
                                                                     {"dp", &Layout::data},
                                                                     {"data_parallel", &Layout::data},
                                                                     {"dp_shard", &Layout::data},
                                                                     {"dp_replicate", &Layout::data},
                                                                     {"shard", &Layout::data},
                                                                     {"replicate", &Layout::data},
                                                                     {"fsdp", &Layout::data}});
  Layout layout;
  std::vector<std::pair<int32_t Layout::*, int32_t>> strides;
  for (const auto& [name, group] : groups) {
    for (const auto& [dimension, size] : dimensions) {
      if (group.members.size() < 2 || between(group.role, "mesh_", "") != dimension) continue;
      layout.*size = std::max(layout.*size, group.members.size());
      strides.emplace_back(size, group.members.at(1) - group.members.at(0));
    }
  }
  const int64_t model_size = int64_t{layout.tensor} * layout.context * layout.pipeline;
  if (strides.empty() || world_size <= 0 || world_size % model_size != 0 ||
      (layout.data == 1 && world_size != model_size))
    return std::nullopt;
  layout.data = static_cast<int32_t>(world_size / model_size);  // It may have several dimensions.
  for (const auto& [size, stride] : strides) {
    const bool fits = size == &Layout::tensor     ? stride == 1
                      : size == &Layout::context  ? stride == layout.tensor
                      : size == &Layout::pipeline ? stride == layout.ranks_per_stage()
                                                  : stride % (layout.tensor * layout.context) == 0;
    if (!fits) return std::nullopt;
  }
  return layout;
}

}  // namespace rankfold::kineto
