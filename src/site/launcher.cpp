#include "site/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/tokenizer.hpp>

#include "support/text.hpp"

namespace rankfold::site {
namespace {

/// An option's equals sign means nothing to the shell, and reads better bare.
std::string quoted_word(std::string_view word) {
  const size_t equals = word.starts_with('-') ? word.find('=') : std::string_view::npos;
  if (equals == std::string_view::npos) return shell_quoted(word);
  return shell_quoted(word.substr(0, equals)) + '=' + shell_quoted(word.substr(equals + 1));
}

}  // namespace

Launcher::Launcher(const JobOptions& options) : options_(options) {
  struct Known {
    std::string_view name;
    std::string_view program;
    Family family;
  };
  static constexpr std::array<Known, 4> launchers{{{"openmpi", "mpirun", Family::open_mpi},
                                                   {"intelmpi", "mpiexec.hydra", Family::hydra},
                                                   {"srun", "srun", Family::slurm},
                                                   {"pals", "mpiexec", Family::pals}}};
  for (const std::string& word : boost::tokenizer<boost::escaped_list_separator<char>>(
           options.launcher, boost::escaped_list_separator<char>("", " \t", "\"'"))) {
    if (!word.empty()) words_.push_back(word);
  }
  if (words_.empty()) throw std::invalid_argument("--launcher is empty");
  for (const Known& known : launchers) {
    if (words_.size() == 1 && equal_ignoring_case(words_.front(), known.name)) {
      words_.front() = known.program;
      is_named_ = true;
    }
    if (base_name(words_.front()) == known.program) family_ = known.family;
  }
}

/// Launchers refuse an option that stands twice, and the user's own choice should win.
std::string Launcher::unless_given(std::string_view option, std::string_view rest) const {
  const bool is_given = std::any_of(words_.begin(), words_.end(), [&](std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    return name == option || name == option.substr(1);
  });
  return is_given ? "" : fmt::format(" {}{}", option, rest);
}

std::string Launcher::open_mpi_options(int64_t per_node, Work work) const {
  const bool has_threads = work == Work::program && options_.threads_per_rank > 0;
  std::string text = unless_given(
      "--map-by", fmt::format(" ppr:{}:node{}", per_node,
                              has_threads ? fmt::format(":PE={}", options_.threads_per_rank) : ""));
  // Left alone, it binds up to two processes to cores and more to sockets, which would skew a study.
  if (work == Work::whole_node || (options_.node_counts.size() > 1 && !has_threads))
    text += unless_given("--bind-to", " none");
  if (!options_.hostfile_variable.empty())
    text += unless_given("-hostfile", fmt::format(R"( "${}")", options_.hostfile_variable));
  if (work == Work::program) text += " -x RANKFOLD_PROFILE_DIR";
  if (!options_.modules.empty()) text += " -x PATH -x LD_LIBRARY_PATH";
  for (const std::string& variable : options_.variables)
    text.append(" -x ").append(split(variable, '=').front());
  return text;
}

std::string Launcher::command(int64_t nodes, Work work) const {
  const bool takes_node = work == Work::whole_node;
  const int64_t per_node = takes_node ? 1 : options_.ranks_per_node;
  const int64_t count = nodes * per_node;
  const int32_t threads = takes_node ? 0 : options_.threads_per_rank;
  std::vector<std::string> words = words_;
  for (std::string& word : words) {
    boost::replace_all(word, "{nodes}", std::to_string(nodes));
    boost::replace_all(word, "{per_node}", std::to_string(per_node));
    boost::replace_all(word, "{ranks}", std::to_string(count));
  }
  const bool has_own_counts = words != words_;
  std::transform(words.begin(), words.end(), words.begin(), quoted_word);
  const std::string start = join(words, " ");
  switch (has_own_counts ? Family::other : family_) {
    case Family::open_mpi:
      return fmt::format("{} -np {}{}", start, count, open_mpi_options(per_node, work));
    case Family::hydra:
      return fmt::format("{} -n {} -ppn {}{}", start, count, per_node,
                         takes_node    ? " -genv I_MPI_PIN_DOMAIN node"
                         : threads > 0 ? fmt::format(" -genv I_MPI_PIN_DOMAIN {}", threads)
                                       : "");
    case Family::slurm:
      return fmt::format("{}{} --nodes={} --ntasks={} --ntasks-per-node={}{}", start,
                         unless_given("--export", "=ALL"), nodes, count, per_node,
                         takes_node ? unless_given("--cpus-per-task", R"(="$SLURM_CPUS_ON_NODE")") +
                                          unless_given("--cpu-bind", "=none")
                         : threads > 0 ? unless_given("--cpus-per-task", fmt::format("={}", threads))
                                       : "");
    case Family::pals:  // MPICH's mpiexec takes the same counts, but no --cpu-bind.
      return fmt::format("{} -n {} --ppn {}{}", start, count, per_node,
                         takes_node && is_named_    ? " --cpu-bind none"
                         : threads > 0 && is_named_ ? fmt::format(" --depth {} --cpu-bind depth", threads)
                                                    : "");
    case Family::other:
      break;
  }
  return has_own_counts ? start : fmt::format("{} -n {}", start, count);
}

std::vector<std::string> Launcher::preparation() const {
  if (family_ != Family::slurm || !is_named_) return {};
  return {
      "# srun starts MPI as the site has configured it. Only where the site has not is PMIx chosen.",
      R"sh(if [[ $(scontrol show config) =~ MpiDefault\ *=\ (none|\(null\)) ]]; then export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}; fi)sh"};
}

std::string Launcher::nsys_file_pattern() const {
  if (family_ == Family::slurm) return "rank%q{SLURM_PROCID}";
  if (family_ == Family::hydra) return "rank%q{PMI_RANK}";
  // A command with counts of its own may be any MPI's mpirun.
  const bool has_own_counts = options_.launcher.find('{') != std::string::npos;
  if (family_ == Family::open_mpi && !has_own_counts) return "rank%q{OMPI_COMM_WORLD_RANK}";
  // Host and process are unique under any launcher, and the rank is then read from the capture itself.
  return family_ == Family::pals && is_named_ ? "rank%q{PALS_RANKID}" : "%h-%p";
}

}  // namespace rankfold::site
