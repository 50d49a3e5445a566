#pragma once

#include <string>

#include "parallel/communicator.hpp"

namespace rankfold {

/// What the launcher's environment says, which is known without starting MPI.
struct Launch {
  int index = 0;
  int count = 1;  // 0 if the launcher does not say.
  /// The launcher started this very process. Otherwise a shell or a CI runner may only have handed its own
  /// variables on, and there may be no other process of ours.
  bool is_direct = false;
};

Launch launch_from_environment();

/// Before MPI starts. Spares Open MPI the search for networks, half of its start-up, unless the user chose
/// one.
void prefer_shared_memory_on_one_host();

struct ThreadPlan {
  int thread_count = 1;
  std::string advice;  // At the root, if the launcher's binding leaves cores idle.
};

/// Shares the CPUs of this process's affinity mask with the others on its host. Collective.
ThreadPlan plan_threads(Communicator& processes);

}  // namespace rankfold
