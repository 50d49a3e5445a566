#include "model/launch_place.hpp"

#include <array>

#include "support/text.hpp"

namespace rankfold {

LaunchPlace launch_place(FunctionRef<OwnedText(std::string_view)> value_of) {
  // The innermost launcher first, since it wins among jobs of one size.
  static constexpr std::array<std::pair<const char*, const char*>, 8> variables{
      {{"RANK", "WORLD_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"MPI_RANK", "MPI_SIZE"},
       {"PALS_RANKID", "PMI_SIZE"},
       {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  LaunchPlace chosen;
  for (const auto& [rank_name, size_name] : variables) {
    const LaunchPlace place{parse_integer(value_of(rank_name).value_or("")),
                            parse_integer(value_of(size_name).value_or(""))};
    if (place.rank >= 0 && (!chosen.rank || place.world_size > chosen.world_size.value_or(1))) chosen = place;
  }
  return chosen;
}

}  // namespace rankfold
