// Merges a job, and prints its slowest step.
#include <iostream>
#include <rankfold/merge.hpp>
#include <rankfold/result.hpp>

int main(int count, char** words) {
  if (count != 3) {
    std::cerr << "usage: slowest_step PROFILES OUTPUT\n";
    return 2;
  }
  try {
    rankfold::MergeOptions options;
    options.inputs = {words[1]};
    options.output = words[2];
    const rankfold::Result result(rankfold::merge(options).database_path);
    for (const auto& row :
         result.select("SELECT step_us FROM v_step WHERE step_us NOT NULL ORDER BY 1 DESC LIMIT 1")) {
      std::cout << std::get<double>(row[0]) << " us on " << result.info("found_ranks").value_or("?")
                << " ranks\n";
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
