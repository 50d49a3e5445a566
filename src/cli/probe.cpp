#include "site/probe.hpp"

#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "model/limits.hpp"

namespace rankfold::cli {

Command add_probe(CLI::App& program) {
  auto options = std::make_shared<site::ProbeOptions>();
  CLI::App& command =
      *program.add_subcommand("probe", "On each rank, record the host, and the memory of a program");
  const auto within = [](auto least, auto most) { return CLI::Range(least, most).description(""); };
  command.add_option("-o,--output", options->folder, "The folder, usually that of the profiles")->required();
  CLI::Option* run = command.add_option(
      "COMMAND", options->command, "After --, a program to run; its signals and exit status pass through");
  command.add_option("--pid", options->watched_process, "A running process to watch instead")
      ->check(within(1, INT32_MAX))
      ->excludes(run);
  command.add_option("--interval", options->interval_s, "Seconds between samples")
      ->check(within(0.001, 1e6))
      ->capture_default_str();
  command.add_option("--duration", options->duration_s, "Seconds after which sampling stops")
      ->check(within(0.0, 1e9));
  command
      .add_option_function<int32_t>(
          "--rank", [options](int32_t rank) { options->rank = rank; },
          "This process's rank [default: the launcher's]")
      ->check(within(0, limits::world_size - 1));
  command
      .add_option("--cpu-mhz", options->host.cpu_mhz,
                  "The CPU's frequency, in place of what the host reports")
      ->check(within(1.0, 1e5));
  command.add_option("--dmidecode", options->host.dmidecode_path,
                     "Saved output of dmidecode -t 4, which needs root to run");
  command.add_option("--cpuinfo", options->host.cpuinfo_path,
                     "A saved /proc/cpuinfo, in place of this host's CPUs");
  return {&command, [options] { return static_cast<ExitStatus>(site::probe(*options)); }, true};
}

}  // namespace rankfold::cli
