#pragma once

#include <cstdint>
#include <optional>

#include "model/symbols.hpp"
#include "support/function_ref.hpp"

namespace rankfold {

/// Where a profiled process stands in its job.
struct LaunchPlace {
  std::optional<int64_t> rank;
  std::optional<int64_t> world_size;
};

/// From the variables of torchrun, MPI launchers and Slurm. Where launchers nest, the one with the largest
/// job counts: a pod's RANK, which mpirun's ranks inherit, is not theirs.
LaunchPlace launch_place(FunctionRef<OwnedText(std::string_view name)> value_of);

}  // namespace rankfold
