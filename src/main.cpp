#include "cli/command.hpp"

int main(int count, char** words) {
  try {
    return static_cast<int>(rankfold::cli::run_program(count, words));
  } catch (const std::exception& error) {
    return static_cast<int>(rankfold::cli::report_failure(error));
  }
}
