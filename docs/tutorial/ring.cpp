// Each rank computes and then exchanges a halo with its two neighbours. Rank 1 computes twice as long.
#include <mpi.h>

#include <array>
#include <chrono>
#include <thread>

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  constexpr int halo_cells = 512;
  std::array<std::array<double, halo_cells>, 4> halos{};
  for (int step = 0; step < 20; ++step) {
    // Sleeping stands in for computing, so that the ranks need no core each.
    std::this_thread::sleep_for(std::chrono::milliseconds(rank == 1 ? 40 : 20));
    std::array<MPI_Request, 4> requests{};
    for (int side = 0; side < 2; ++side) {
      const int neighbour = (rank + size + 2 * side - 1) % size;
      MPI_Irecv(halos[side].data(), halo_cells, MPI_DOUBLE, neighbour, 0, MPI_COMM_WORLD, &requests[side]);
      MPI_Isend(halos[2 + side].data(), halo_cells, MPI_DOUBLE, neighbour, 0, MPI_COMM_WORLD,
                &requests[2 + side]);
    }
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Finalize();
}
