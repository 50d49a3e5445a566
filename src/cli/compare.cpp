#include <CLI/CLI.hpp>

#include "cli/gate_command.hpp"
#include "study/gates/study_database.hpp"

namespace rankfold::cli {

Command add_compare(CLI::App& program) {
  struct Arguments {
    std::vector<std::string> base_paths;
    std::vector<std::string> new_paths;
    GateArguments gate;
  };
  auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *program.add_subcommand("compare", "Say whether new runs are slower than their base, and why");
  command
      .add_option("--base", arguments->base_paths, "Merged databases or their folders: repeats of the base")
      ->required();
  command.add_option("--new", arguments->new_paths, "Likewise, of the change")->required();
  add_gate_options(command, arguments->gate);
  return {&command, [arguments] {
            return run_gate("compare", arguments->gate, [&] {
              std::vector<std::string> paths = arguments->base_paths;
              append(paths, arguments->new_paths);
              Gate measuring;
              const StepMeasure measure = shared_step_measure(paths, StepMeasure::wall_time, measuring);
              const auto base_runs = read_samples(arguments->base_paths, measure);
              const auto new_runs = read_samples(arguments->new_paths, measure);
              Comparison comparison =
                  compare_runs(pointers_to(base_runs), pointers_to(new_runs), arguments->gate.options);
              append(comparison.gate.notes, measuring.notes);
              return describe(comparison);
            });
          }};
}

}  // namespace rankfold::cli
