#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/choice.hpp"
#include "cli/merge_printing.hpp"
#include "cli/parallel_command.hpp"
#include "cli/progress.hpp"
#include "output/lease.hpp"
#include "pipeline/analysis_set.hpp"
#include "readers/registry.hpp"
#include "report/report.hpp"
#include "support/text.hpp"

namespace rankfold::cli {
namespace {

struct MergeArguments {
  MergeOptions options;
  std::vector<std::string> labels;
  std::string export_type;
  ProgressStyle progress = ProgressStyle::automatic;
  std::string step = "-1";  // CLI11 would read 010 as octal.
  bool is_strict = false;
  bool shows_timings = false;
  bool wants_report = false;
  bool is_agent = false;
};

MergeOptions completed_options(const MergeArguments& arguments) {
  MergeOptions options = arguments.options;
  options.labels = labels_from(arguments.labels);
  const auto step = parse_integer(arguments.step);
  if (!step) throw UsageError("--step_id takes a number, not '" + arguments.step + "'");
  if (*step >= 0) options.step = step;
  if (!arguments.export_type.empty()) {
    options.text_files = arguments.export_type == "text" ? TextFiles::always : TextFiles::never;
  }
  return options;
}

class MergeListener final : public ProgressPrinter {
 public:
  explicit MergeListener(const MergeArguments& arguments)
      : ProgressPrinter(arguments.progress),
        wants_summary_(!arguments.is_agent),
        wants_report_(arguments.wants_report),
        only_adds_(!arguments.options.modes.empty() && only_adds(arguments.options.modes)) {}

  void on_database(const std::string& staged_path) override {
    try {
      if (wants_summary_) summary = summarise(StoredResult(staged_path));
    } catch (const std::exception&) {
      summary.reset();  // It must not cost the result. Printing tries again, and then says what is wrong.
    }
  }

  void before_publishing(ResultFolder& folder) override {
    const bool keeps_report = only_adds_ && has_report_support() &&
                              std::filesystem::exists(folder.published_path(result_files::report));
    if (!wants_report_ && !keeps_report) return;
    write_file(folder.stage(result_files::report),
               report_page(StoredResult(folder.stage(result_files::database)), nullptr));
    report_path = folder.published_path(result_files::report);
  }

  std::optional<Summary> summary;
  std::string report_path;

 private:
  bool wants_summary_;
  bool wants_report_;
  bool only_adds_;
};

ExitStatus merge_and_print(const MergeArguments& arguments, Communicator& processes) {
  if (arguments.wants_report) on_root(processes, &require_report_support);
  MergeListener progress(arguments);
  const MergeResult result = run_merge(Plan(completed_options(arguments)), processes, progress);
  const ExitStatus status =
      arguments.is_strict && !result.is_complete ? ExitStatus::incomplete : ExitStatus::done;
  if (!processes.is_root()) return status;
  progress.erase_bar();
  print_warnings(result, arguments.options.totals_only);
  arguments.is_agent ? print_agent_result(result, status) : print_result(result, std::move(progress.summary));
  if (arguments.shows_timings) print_timings(result, arguments.is_agent ? stderr : stdout);
  if (!progress.report_path.empty() && !arguments.is_agent)
    fmt::print("\nReport: {}\n", printable(progress.report_path));
  if (status == ExitStatus::incomplete)
    fmt::print(stderr, "rankfold: error: the data is incomplete (--strict)\n");
  std::fflush(stdout);
  return status;
}

ExitStatus run_merge_command(const MergeArguments& arguments) {
  return run_in_parallel(
      [&](Communicator& processes) {
        Lease::clean_up_on_signals();
        return merge_and_print(arguments, processes);
      },
      [&](const std::exception& error, ExitStatus status) {
        if (arguments.is_agent) print_agent_failure(error, status);
      });
}

void add_compatibility_options(CLI::App& merge, MergeArguments& arguments) {
  const std::string group = "As in msprof-analyze";
  merge.add_option("--rank_list", arguments.options.rank_list, "Merge only these ranks, such as 0,8-15")
      ->group(group);
  merge.add_option("--step_id", arguments.step, "Merge only this step")->group(group);
  merge
      .add_option("--export_type", arguments.export_type,
                  "text: also write the JSON and CSV files; db: never [default: for text input]")
      ->transform(CLI::IsMember({"db", "text", "notebook"}, CLI::ignore_case))
      ->group(group);
  merge
      .add_option_function<size_t>(
          "--top_num", [&](size_t count) { arguments.options.top_count = count; },
          "Rows to keep in hccl_sum and slow_link (15), free_analysis and communication_bottleneck (10)")
      ->check(CLI::Range(1, 100000).description(""))
      ->group(group);
  merge
      .add_flag("--exclude_op_name", arguments.options.excludes_op_name,
                "compute_op_sum: leave out the table by name")
      ->group(group);
  merge.add_option("--bp", arguments.options.base_path, "cluster_time_compare_summary: the base's result")
      ->group(group);
  MergeOptions& options = arguments.options;
  merge
      .add_option("--parallel_types", options.parallel_types,
                  "computational_op_masking: sets of groups' roles, such as 'dp,edp;tp'")
      ->group(group);
  merge
      .add_option("--rank_id", options.rank_id, "communication_bottleneck: the rank to look at [default: 0]")
      ->group(group);
  merge
      .add_option("--baseline_profiling_path", options.baseline_path,
                  "calibrate_npu_gpu: the profile to compare with")
      ->group(group);
  merge
      .add_option("--fuzzy_threshold", options.fuzzy_threshold,
                  "calibrate_npu_gpu: how similar two modules' paths must be, from 0 to 1 [default: 0.8]")
      ->group(group);
  merge
      .add_flag("--dump_intermediate_results", options.keeps_intermediate_results,
                "calibrate_npu_gpu: keep each side's table")
      ->group(group);
  merge.add_flag("--agent", arguments.is_agent, "Print the outcome as one JSON object")->group(group);
  merge.add_flag("--force,--data_simplification")->description("Accepted; no effect")->group(group);
  merge.add_option("--parallel_mode")->description("Accepted; no effect")->group(group);
}

}  // namespace

Command add_merge(CLI::App& program) {
  auto arguments = std::make_shared<MergeArguments>();
  MergeOptions& options = arguments->options;
  CLI::App& merge =
      *program.add_subcommand("merge", "Merge profiles, alone or under mpirun (the default command)");
  merge.alias("cluster");
  merge.add_option("-d,--profiling_path", options.inputs, "A folder or an archive of profiles; may repeat")
      ->required();
  merge.add_option("-o,--output_path,--output", options.output,
                   "Where cluster_analysis_output goes [default: the input]");
  merge
      .add_option(
          "-m,--mode", options.modes,
          fmt::format("Any of {}. all is the merge, and diagnose says why the job is slow [default: {}]",
                      join(mode_names(), ", "), join(default_modes(), ",")))
      ->delimiter(',');
  merge
      .add_option("--threads", options.thread_count,
                  "Threads in each process [default: its share of the CPUs]")
      ->check(CLI::Range(1, 4096).description(""));
  merge.add_flag("--strict", arguments->is_strict,
                 "Exit 3 if the data is incomplete; the result is still written");
  merge.add_option(
      "--expected-ranks", options.expected_ranks,
      "How many ranks there should be, or the ranks of a deliberate sample, such as 0-7,512-519");
  merge.add_option("--format", options.format, "Read only this format: " + join(format_names(), ", "));
  merge.add_option("--rank-pattern", options.rank_pattern,
                   "A regular expression whose first group is the rank in a path");
  merge.add_option(
      "--step-pattern", options.step_pattern,
      "A regular expression for the names of the ranges that mark steps; its first group is the number");
  merge
      .add_flag("!--no-inferred-steps", options.infers_steps,
                "Where a capture marks no steps, take it as one and do not infer them")
      ->disable_flag_override();
  merge.add_option("--step-count", options.step_count, "How many steps the main part of the run holds")
      ->check(CLI::PositiveNumber.description(""));
  merge.add_option("--step-call", options.step_call,
                   "NAME or NAME:K; a step ends with every Kth call of that name");
  merge.add_option("--window", options.window, "FROM:TO; judge only that part, in seconds from the start");
  merge.add_flag("--one-run", options.is_one_run,
                 "Take different ranks' captures for one run, whatever their clocks say");
  merge.add_option("--communication-pattern", options.communication_pattern,
                   "A regular expression for the names of further kernels that communicate");
  merge.add_option_function<double>(
      "--peak_tflops", [&options](double tflops) { options.peak_tflops = tflops; },
      "A device's peak in TFLOP/s [default: from a table of devices]");
  merge.add_option("--label", arguments->labels,
                   "KEY=VALUE to store with the result, such as branch=main; may repeat");
  merge.add_flag("--report", arguments->wants_report, "Also write report.html");
  merge.add_flag("--totals-only", options.totals_only,
                 "Make a smaller database, without a row for each single operation");
  merge.add_flag("--node-local", options.is_node_local, "Each host reads the input on its own disk");
  merge.add_flag(
      "--parallel-write", options.writes_in_parallel,
      "Each process writes its own part of the database [default: for large runs on parallel file systems]");
  merge
      .add_flag_callback(
          "--no-parallel-write", [&options] { options.may_write_in_parallel = false; },
          "Only the first process writes")
      ->excludes("--parallel-write");
  merge.add_flag("--timings", arguments->shows_timings, "Print the time of each phase");
  add_choice(merge, "--progress", arguments->progress,
             {{"auto", ProgressStyle::automatic},
              {"bar", ProgressStyle::bar},
              {"lines", ProgressStyle::lines},
              {"none", ProgressStyle::none}},
             "How to show progress");
  add_compatibility_options(merge, *arguments);
  return {&merge, [arguments] { return run_merge_command(*arguments); }, true};
}

}  // namespace rankfold::cli
