#include "parallel/launch.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdlib>
#include <fstream>

#include "support/text.hpp"

namespace rankfold {
namespace {

using CpuMask = std::bitset<8192>;

std::optional<int> number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  const auto number = parse_integer(text != nullptr ? text : "");
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

CpuMask cpus_of(pid_t process) {
  CpuMask mask;
  // A bitset is an array of words, least significant bit first, as a cpu_set_t is.
  ::sched_getaffinity(process, sizeof mask, reinterpret_cast<cpu_set_t*>(&mask));
  return mask;
}

/// By whole names, since a script's process is named after its file, such as mpirun_gate.sh.
bool is_parent_a_launcher() {
  static constexpr auto launchers = std::to_array<std::string_view>(
      {"mpirun", "mpirun.openmpi", "mpirun.mpich", "mpiexec", "mpiexec.openmpi", "mpiexec.mpich",
       "mpiexec.hydra", "orterun", "orted", "prte", "prted", "prterun", "hydra_pmi_proxy", "pmi_proxy",
       "palsd", "slurmstepd"});
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", ::getppid())), name);
  return std::find(launchers.begin(), launchers.end(), name) != launchers.end();
}

/// What a launcher starts from such a shell inherits its variables too, but has no terminal.
bool is_typed_in_srun_shell() {
  return std::getenv("SLURM_PTY_PORT") != nullptr && std::ifstream("/dev/tty").is_open();
}

struct HostUse {
  size_t used_cpus;
  size_t available_cpus;
};

}  // namespace

Launch launch_from_environment() {
  const auto number = number_in_environment;
  const bool is_direct = number("SLURM_TASK_PID") == ::getpid() || is_parent_a_launcher();
  if (const auto count = number("OMPI_COMM_WORLD_SIZE"))
    return {number("OMPI_COMM_WORLD_RANK").value_or(0), *count, is_direct};
  if (!is_direct && is_typed_in_srun_shell()) return {};
  if (const auto count = number("PMI_SIZE")) return {number("PMI_RANK").value_or(0), *count, is_direct};
  // Everything that runs within a job step inherits Slurm's variables, so they prove no launch.
  const auto task_count = number("SLURM_STEP_NUM_TASKS");
  if (const auto index = number("PMIX_RANK")) return {*index, task_count.value_or(0), is_direct};
  if (task_count && is_direct) return {number("SLURM_PROCID").value_or(0), *task_count, true};
  return {};
}

void prefer_shared_memory_on_one_host() {
  const auto local_count = number_in_environment("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (!local_count || local_count != number_in_environment("OMPI_COMM_WORLD_SIZE")) return;
  for (const char* choice : {"OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl"}) {
    if (std::getenv(choice) != nullptr) return;
  }
  ::setenv("OMPI_MCA_pml", "ob1", 0);
  ::setenv("OMPI_MCA_btl", "self,vader", 0);
}

ThreadPlan plan_threads(Communicator& processes) {
  const CpuMask own = cpus_of(0);
  CpuMask used;
  size_t sharers = 0;
  for (const Bytes& message : processes.share_on_host(pack(own))) {
    const auto mask = unpack<CpuMask>(message);
    used |= mask;
    if ((mask & own).any()) ++sharers;
  }
  ThreadPlan plan{.thread_count =
                      static_cast<int>(std::max<size_t>(1, own.count() / std::max<size_t>(1, sharers)))};

  // mpirun and its daemons are unbound, so the parent's mask is what the job may use.
  const bool is_bound_by_mpirun = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
  const HostUse use{used.count(), (is_bound_by_mpirun ? used | cpus_of(::getppid()) : used).count()};
  for (const HostUse& host : gather(processes, use)) {
    if (host.used_cpus >= host.available_cpus) continue;
    plan.advice = fmt::format(
        "mpirun's binding leaves {} of a host's {} cores idle; use --bind-to none or --map-by slot:PE=N",
        host.available_cpus - host.used_cpus, host.available_cpus);
  }
  return plan;
}

}  // namespace rankfold
