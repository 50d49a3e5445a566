#include <malloc.h>

#include "cli/command.hpp"

int main(int count, char** words) {
#ifdef __GLIBC__
  // Each rank frees a few megabytes that the next one needs again; handing them back costs 5 % of a merge.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
  try {
    return static_cast<int>(rankfold::cli::run_program(count, words));
  } catch (const std::exception& error) {
    return static_cast<int>(rankfold::cli::report_failure(error));
  }
}
