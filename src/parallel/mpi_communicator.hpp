#pragma once

#include <mpi.h>

#include "parallel/communicator.hpp"

namespace rankfold {

/// The processes of a communicator, where the caller has started MPI and will end it. Collective.
std::unique_ptr<Communicator> processes_of(MPI_Comm communicator);

}  // namespace rankfold
