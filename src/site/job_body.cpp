#include "site/job_body.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace rankfold::site {
namespace {

std::string quoted_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text.append(" ").append(shell_quoted(word));
  return text;
}

/// With `takes_node`, one process has all of a node's cores, as TBB needs. Otherwise the launcher binds as it
/// usually does.
std::string launch_of(const JobOptions& options, int64_t nodes, int64_t per_node, bool takes_node) {
  const int64_t count = nodes * per_node;
  if (options.launcher == "srun") {
    return fmt::format("srun --mpi=pmix --export=ALL --nodes={} --ntasks={} --ntasks-per-node={}{}", nodes,
                       count, per_node,
                       takes_node ? R"( --cpus-per-task="$SLURM_CPUS_ON_NODE" --cpu-bind=none)" : "");
  }
  if (options.launcher == "intelmpi")
    return fmt::format("mpiexec.hydra -n {} -ppn {}{}", count, per_node,
                       takes_node ? " -genv I_MPI_PIN_DOMAIN node" : "");
  if (options.launcher == "pals")
    return fmt::format("mpiexec -n {} --ppn {}{}", count, per_node, takes_node ? " --cpu-bind none" : "");
  std::string exports = takes_node ? " --bind-to none" : " -x RANKFOLD_PROFILE_DIR";
  if (!options.modules.empty()) exports += " -x PATH -x LD_LIBRARY_PATH";
  for (const std::string& variable : options.variables)
    exports.append(" -x ").append(split(variable, '=').front());
  return fmt::format("mpirun -np {} --map-by ppr:{}:node{}", count, per_node, exports);
}

std::string profiler_prefix(const JobOptions& options) {
  const std::string_view rank_variable = options.launcher == "srun"       ? "SLURM_PROCID"
                                         : options.launcher == "intelmpi" ? "PMI_RANK"
                                         : options.launcher == "pals"     ? "PALS_RANKID"
                                                                          : "OMPI_COMM_WORLD_RANK";
  std::string prefix = options.probes ? R"( "$rankfold" probe -o "$RANKFOLD_PROFILE_DIR" --)" : "";
  if (options.profiler == "nsys")
    prefix += fmt::format(R"( nsys profile --trace=cuda,nvtx,mpi -o "$RANKFOLD_PROFILE_DIR/rank%q{{{}}}")",
                          rank_variable);
  if (options.profiler == "rocprofv3")
    prefix += R"( rocprofv3 --sys-trace --output-format rocpd -d "$RANKFOLD_PROFILE_DIR" --)";
  if (options.profiler == "msprof") prefix += R"( msprof --output="$RANKFOLD_PROFILE_DIR")";
  return prefix;
}

void add_run(std::vector<std::string>& lines, const JobOptions& options, int32_t nodes,
             const std::string& input, const std::string& output) {
  const bool is_study = options.node_counts.size() > 1;
  const auto& words = options.merge_options;
  const bool is_node_local = std::find(words.begin(), words.end(), "--node-local") != words.end();
  const std::string on_each_disk = is_node_local ? launch_of(options, nodes, 1, true) + " " : "";
  if (!options.command.empty()) {
    // Absolute, since the program may change its directory.
    lines.push_back(fmt::format("export RANKFOLD_PROFILE_DIR={}{}",
                                input.starts_with('/') ? "" : R"("$PWD"/)", shell_quoted(input)));
    lines.push_back(on_each_disk + R"(mkdir -p -- "$RANKFOLD_PROFILE_DIR")");
    lines.push_back(launch_of(options, nodes, options.ranks_per_node, false) + profiler_prefix(options) +
                    quoted_words(options.command));
  }
  if (options.profiler == "nsys") {
    lines.emplace_back("# shellcheck disable=SC2016  # The inner shell expands them.");
    lines.push_back(
        on_each_disk +
        R"(sh -ec 'for report in "$0"/*.nsys-rep; do nsys export --type sqlite --include-json=true )"
        R"(-o "${report%.nsys-rep}.sqlite" "$report"; done' "$RANKFOLD_PROFILE_DIR")");
  }
  lines.push_back(fmt::format(R"({} "$rankfold" merge -d {} -o {}{}{})", launch_of(options, nodes, 1, true),
                              shell_quoted(input), shell_quoted(output),
                              is_study ? fmt::format(" --label nodes={}", nodes) : "",
                              quoted_words(options.merge_options)));
}

}  // namespace

std::vector<std::string> job_body(const JobOptions& options) {
  const std::string& output = options.output.empty() ? options.input : options.output;
  std::vector<std::string> lines{"rankfold=" + shell_quoted(options.program)};
  if (options.node_counts.size() == 1) {
    add_run(lines, options, options.node_counts.front(), options.input, output);
    return lines;
  }
  std::vector<std::string> results;
  for (const int32_t nodes : options.node_counts) {
    for (int32_t repeat = 1; repeat <= options.repeats; ++repeat) {
      lines.emplace_back();
      results.push_back(fmt::format("{}/nodes{}-run{}", output, nodes, repeat));
      add_run(lines, options, nodes, fmt::format("{}/nodes{}-run{}", options.input, nodes, repeat),
              results.back());
    }
  }
  lines.push_back(fmt::format("\n\"$rankfold\" scaling{} --{} --by nodes -o {}{}", quoted_words(results),
                              options.is_weak ? "weak" : "strong", shell_quoted(output + "/study"),
                              quoted_words(options.scaling_options)));
  return lines;
}

}  // namespace rankfold::site
