// Classic MPI programs with one planted slow rank, to be traced by real tracers.
// usage: mpi_programs ring|shifts|stencil|edges|workers|split|overlap|persistent|output SLOW_RANK [STEPS]

#include <mpi.h>

#include <array>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int halo_doubles = 512;

struct Job {
  int rank = 0;
  int size = 0;
  int slow_rank = -1;
  int steps = 0;

  [[nodiscard]] int neighbour(int distance) const { return (rank + size + distance) % size; }

  /// It sleeps, so that the times hold with more ranks than cores.
  void compute(int milliseconds) const {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds * (rank == slow_rank ? 2 : 1)));
  }
};

void sum_over(MPI_Comm communicator) {
  double residual = 1;
  MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, communicator);
}

/// Side n's halo comes from the neighbour's opposite side, n ^ 1.
void exchange_halos(const std::vector<int>& neighbours) {
  const auto sides = static_cast<int>(neighbours.size());
  std::vector<std::array<double, halo_doubles>> halos(2 * neighbours.size());
  std::vector<MPI_Request> requests(halos.size());
  for (int side = 0; side < sides; ++side)
    MPI_Irecv(halos[side].data(), halo_doubles, MPI_DOUBLE, neighbours[side], side ^ 1, MPI_COMM_WORLD,
              &requests[side]);
  for (int side = 0; side < sides; ++side)
    MPI_Isend(halos[sides + side].data(), halo_doubles, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD,
              &requests[sides + side]);
  MPI_Waitall(2 * sides, requests.data(), MPI_STATUSES_IGNORE);
}

void shift_by(const Job& job, int distance) {
  std::array<double, halo_doubles> own{};
  std::array<double, halo_doubles> other{};
  MPI_Sendrecv(own.data(), halo_doubles, MPI_DOUBLE, job.neighbour(distance), 7, other.data(), halo_doubles,
               MPI_DOUBLE, job.neighbour(-distance), 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void ring(const Job& job) {
  for (int step = 0; step < job.steps; ++step) {
    job.compute(20);
    shift_by(job, 1);
    sum_over(MPI_COMM_WORLD);
  }
}

void two_shifts(const Job& job) {
  for (int step = 0; step < job.steps; ++step) {
    job.compute(20);
    shift_by(job, 1);
    shift_by(job, -1);
  }
}

void overlapped_sum(const Job& job) {
  double residual = 1;
  for (int step = 0; step < job.steps; ++step) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    job.compute(20);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

void persistent_ring(const Job& job) {
  std::array<std::array<double, halo_doubles>, 2> halos{};
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(halos[0].data(), halo_doubles, MPI_DOUBLE, job.neighbour(-1), 0, MPI_COMM_WORLD,
                &requests.front());
  MPI_Send_init(halos[1].data(), halo_doubles, MPI_DOUBLE, job.neighbour(1), 0, MPI_COMM_WORLD,
                &requests.back());
  for (int step = 0; step < job.steps; ++step) {
    job.compute(20);
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

/// The slow rank takes 200 ms more in every tenth step, which is 20 ms a step as in the other programs.
void occasional_output(const Job& job) {
  for (int step = 0; step < job.steps; ++step) {
    std::this_thread::sleep_for(
        std::chrono::milliseconds(job.rank == job.slow_rank && step % 10 == 5 ? 220 : 20));
    sum_over(MPI_COMM_WORLD);
  }
}

/// A grid three wide, without wrapping. With `has_costly_edges`, the ranks of its first and last column work
/// longer.
void stencil(const Job& job, bool has_costly_edges) {
  constexpr int width = 3;
  const auto if_inside = [](bool is_inside, int rank) { return is_inside ? rank : MPI_PROC_NULL; };
  const int column = job.rank % width;
  for (int step = 0; step < job.steps; ++step) {
    job.compute(has_costly_edges && column != 1 ? 30 : 20);
    exchange_halos({if_inside(column > 0, job.rank - 1), if_inside(column + 1 < width, job.rank + 1),
                    if_inside(job.rank >= width, job.rank - width),
                    if_inside(job.rank + width < job.size, job.rank + width)});
    if (step % 4 == 3) sum_over(MPI_COMM_WORLD);
  }
}

void master_and_workers(const Job& job) {
  double task = 0;
  for (int step = 0; step < job.steps; ++step) {
    if (job.rank > 0) {
      MPI_Recv(&task, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      job.compute(20);
      MPI_Send(&task, 1, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD);
      continue;
    }
    for (int worker = 1; worker < job.size; ++worker)
      MPI_Send(&task, 1, MPI_DOUBLE, worker, 1, MPI_COMM_WORLD);
    MPI_Status status;
    for (int worker = 1; worker < job.size; ++worker)
      MPI_Recv(&task, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &status);
  }
}

void rows_and_columns(const Job& job) {
  MPI_Comm row = MPI_COMM_NULL;
  MPI_Comm column = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, job.rank / 2, -job.rank, &row);
  MPI_Comm_split(MPI_COMM_WORLD, job.rank % 2, job.rank, &column);
  double pivot = 0;
  for (int step = 0; step < job.steps; ++step) {
    MPI_Bcast(&pivot, 1, MPI_DOUBLE, 0, column);
    job.compute(20);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &pivot, 1, MPI_DOUBLE, MPI_SUM, row, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sum_over(column);
  }
  MPI_Comm_free(&row);
  MPI_Comm_free(&column);
}

}  // namespace

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  if (count < 3) return 2;
  const std::string name = arguments[1];
  Job job{.slow_rank = std::stoi(arguments[2]), .steps = count > 3 ? std::stoi(arguments[3]) : 20};
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (name == "ring") ring(job);
  if (name == "shifts") two_shifts(job);
  if (name == "overlap") overlapped_sum(job);
  if (name == "persistent") persistent_ring(job);
  if (name == "output") occasional_output(job);
  if (name == "stencil" || name == "edges") stencil(job, name == "edges");
  if (name == "workers") master_and_workers(job);
  if (name == "split") rows_and_columns(job);
  MPI_Finalize();
}
