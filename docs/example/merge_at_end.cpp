// An MPI job that merges its own profiles as it ends, and prints what rankfold found.
#include <mpi.h>

#include <iostream>
#include <rankfold/mpi.hpp>
#include <rankfold/result.hpp>

namespace {

void print(const rankfold::Result& result) {
  for (const auto& step : result.steps())
    std::cout << "step " << step.number.value_or(0) << ": " << step.step_us.value_or(0) << " us\n";
  for (const auto& finding : result.findings()) {
    std::cout << finding.kind << " on";
    for (const int rank : finding.ranks) std::cout << ' ' << rank;
    std::cout << '\n';
  }
  for (const auto& bottleneck : result.bottlenecks()) std::cout << bottleneck.cause << '\n';

  std::vector<std::string> columns;
  const auto rows = result.select("SELECT count(*) AS ranks FROM v_rank", columns);
  std::cout << columns[0] << " = " << std::get<int64_t>(rows[0][0]) << '\n';
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) {
    std::cerr << "usage: mpirun merge_at_end PROFILES OUTPUT\n";
    return 2;
  }
  int granted = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &granted);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  // The job's own work goes here. Then half of its processes merge; any communicator will do.
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  int status = 0;
  try {
    if (rank % 2 == 1) {
      rankfold::MergeOptions options;
      options.inputs = {words[1]};
      options.output = words[2];
      const rankfold::MergeResult merged = rankfold::merge(options, half);
      if (rank == 1) print(rankfold::Result(merged.database_path));
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
  return status;
}
