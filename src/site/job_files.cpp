#include "site/job_files.hpp"

#include <filesystem>

#include "site/system.hpp"

namespace rankfold::site {

std::map<std::string, std::string> texts_in(const std::string& folder, std::string_view extension) {
  std::map<std::string, std::string> texts;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (entry.path().extension() == extension) texts[entry.path().filename()] = read_small_file(entry.path());
  }
  return texts;
}

std::map<std::string, std::string> job_files(std::string_view folder) {
  const std::map<std::filesystem::path, std::string> built_in{
#include "job_files.inc"
  };
  const std::filesystem::path programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  auto texts =
      texts_in(programs / RANKFOLD_DATA_FROM_BIN / "jobs" / folder, folder == "machines" ? ".toml" : ".in");
  for (const auto& [path, text] : built_in) {
    if (path.parent_path() == folder) texts.try_emplace(path.filename(), text);
  }
  return texts;
}

}  // namespace rankfold::site
