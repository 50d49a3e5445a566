#include "site/recorder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "site/system.hpp"
#include "support/os_file.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::site {
namespace {

namespace fs = std::filesystem;

std::string module_folder() {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {programs / RANKFOLD_DATA_FROM_BIN / "python", programs / "python"}) {
    if (fs::exists(folder / "rankfold_record")) return folder.lexically_normal();
  }
  throw std::runtime_error("its Python module is not installed beside " + programs.string());
}

int64_t nanoseconds_of(fs::file_time_type time) {
  return time.time_since_epoch() / std::chrono::nanoseconds(1);
}

/// By name. None if it cannot be listed.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> paths(fs::directory_iterator(folder, absent), fs::directory_iterator{});
  sort_items(paths);
  return paths;
}

}  // namespace

Recorder::Recorder(const RecordOptions& options)
    : options_(options),
      folder_(fs::absolute(options.folder)),
      started_ns_(nanoseconds_of(fs::file_time_type::clock::now())) {
  id_ = fmt::format("{} {} {}", host_name(), ::getpid(), started_ns_);
  const std::string modules = module_folder();
  fs::create_directories(folder_);
  const nlohmann::json settings{{"folder", folder_},
                                {"recorder", id_},
                                {"skipped_steps", options.skipped_steps},
                                {"steps", options.steps},
                                {"every_steps", options.every_steps},
                                {"slower_percent", options.slower_percent},
                                {"has_stacks", options.has_stacks},
                                {"ranks", options.ranks.to_vector()},
                                {"limit_bytes", std::llround(1e9 * options.limit_gb)}};
  set("RANKFOLD_RECORD", settings.dump());
  const char* others = std::getenv("PYTHONPATH");
  set("PYTHONPATH", others != nullptr && *others != '\0' ? modules + ':' + others : modules);
  // PyTorch renamed these in version 2.8. The user's own setting wins, under either name.
  const auto set_unless_set = [&](const char* name, const char* older_name, const std::string& value) {
    const bool is_free = std::getenv(name) == nullptr && std::getenv(older_name) == nullptr;
    if (is_free) set(name, value);
    if (is_free) set(older_name, value);
    return is_free;
  };
  set_unless_set("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE", "2000");
  if (std::getenv("TORCH_NCCL_DUMP_ON_TIMEOUT") == nullptr) set("TORCH_NCCL_DUMP_ON_TIMEOUT", "1");
  if (set_unless_set("TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE", folder_ + "/dumps/trace_"))
    dump_folder_ = folder_ + "/dumps";
  if (std::error_code left_to_the_module; !dump_folder_.empty())
    fs::create_directory(dump_folder_, left_to_the_module);
}

void Recorder::set(const std::string& name, const std::string& value) {
  ::setenv(name.c_str(), value.c_str(), 1);
  variables_.push_back(name);
}

std::vector<std::string> Recorder::command() const {
  std::vector<std::string> words = options_.command;
  const std::string_view program = base_name(words.front());
  // Open MPI alone passes no variables to other hosts, and refuses -x beside a list of its own.
  if ((!program.starts_with("mpirun") && !program.starts_with("mpiexec")) ||
      std::getenv("OMPI_MCA_mca_base_env_list") != nullptr ||
      std::find(words.begin(), words.end(), "mca_base_env_list") != words.end() ||
      output_of(shell_quoted(words.front()) + " --version 2>&1").find("open-mpi.org") == std::string::npos)
    return words;
  for (const std::string& name : variables_) words.insert(words.begin() + 1, {"-x", name});
  return words;
}

Recorder::Outcome Recorder::outcome() const {
  Outcome outcome;
  for (const fs::path& run : entries_of(folder_)) {
    if (std::error_code absent; !fs::is_regular_file(run / "run.json", absent)) continue;
    const auto facts = nlohmann::json::parse(read_small_file(run / "run.json"), nullptr, false);
    if (!facts.is_object() || facts.value("recorder", "") != id_) continue;
    outcome.has_run = true;
    outcome.sees_all_ranks = entries_of(run / ".ranks").size() >= facts.value("ranks", size_t{0});
    for (const fs::path& path : entries_of(run)) {
      if (path.filename().string().starts_with("capture-")) outcome.capture = path;
    }
  }
  for (const fs::path& dump : dump_folder_.empty() ? std::vector<fs::path>() : entries_of(dump_folder_)) {
    if (nanoseconds_of(fs::last_write_time(dump)) >= started_ns_) outcome.dumps = dump_folder_;
  }
  return outcome;
}

}  // namespace rankfold::site
