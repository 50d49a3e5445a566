#pragma once

#include "parallel/communicator.hpp"
#include "parallel/mpi_requests.hpp"

/// The two ends of Communicator::funnel(). `work` runs in a thread of its own, while the caller's talks MPI.
namespace rankfold::mpi {

/// The root's end. Returns the bytes received.
uint64_t collect(MPI_Comm all, FunctionRef<void(Post, Ask)> work, FunctionRef<void(Bytes&)> receive,
                 Answer answer);
void deliver(MPI_Comm all, FunctionRef<void(Post, Ask)> work);

}  // namespace rankfold::mpi
