#include <algorithm>

#include "readers/ascend/capture.hpp"
#include "readers/ascend/identity.hpp"
#include "readers/ascend/naming.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

constexpr std::string_view msprof_name = "msprof";

constexpr size_t stamp_digits = 14;
const std::string timeline_folder = "mindstudio_profiler_output";

/// The timestamp of msprof_<stamp><extension> or msprof_slice_<n>_<stamp><extension>.
Text stamp_in(std::string_view name, std::string_view extension) {
  const auto words = split(between(name, "msprof_", extension).value_or(""), '_');
  const bool has_form =
      words.size() == 1 || (words.size() == 3 && words[0] == "slice" && all_digits(words[1]));
  return has_form && words.back().size() == stamp_digits && all_digits(words.back()) ? Text(words.back())
                                                                                     : Text();
}

bool wants_msprof_file(std::string_view name) {
  if (is_device_info(name)) return true;
  return name.starts_with("msprof_") &&
         (stamp_in(without_companion_suffix(name), ".db") || stamp_in(name, ".json"));
}

/// The newest whole file or, failing that, the newest set of slices.
std::vector<File> newest(const Listing& contents, std::string_view extension) {
  std::map<std::pair<bool, std::string_view>, std::vector<File>> exports;
  for (const auto& [name, file] : contents.files) {
    if (const Text stamp = stamp_in(name, extension))
      exports[{!name.starts_with("msprof_slice"), *stamp}].push_back(file);
  }
  return exports.empty() ? std::vector<File>() : exports.rbegin()->second;
}

RowFiles msprof_row_files(const Listing& contents) {
  RowFiles files(contents, "communication_analyzer.db");
  files.step_text_name = "msprof_*.json";
  files.timeline_json = newest(contents, ".json");
  for (const File& file : newest(contents, ".db"))
    files.timeline = find_database(contents, std::string(base_name(file.path)));
  return files;
}

void claim_msprof(Folder& folder, Claims& claims) {
  const Listing& listing = folder.list();
  Source source{std::string(msprof_name), folder.path(), {.files = listing.files}};
  bool is_capture = listing.folders.contains(timeline_folder) || !newest(listing, ".db").empty();
  for (const std::string& name : claims.folders_to_visit) {
    const bool is_device = device_of_folder(name).has_value();
    if (!is_device && name != "analyze" && name != timeline_folder) continue;
    if (is_device) source.contents.folders.insert(name);
    try {
      for (const auto& [file_name, file] : folder.child(name).list().files) {
        source.contents.files[file_name] = file;
        is_capture = is_capture || is_device_info(file_name);
      }
    } catch (const InputError& error) {
      source.contents.files[name] = {.path = child_path(folder.path(), name), .damage = error.what()};
    }
  }
  if (!is_capture) return;
  // Anything else may be a rank folder that a stray file happens to lie beside.
  std::erase_if(claims.folders_to_visit, [](const std::string& name) {
    return device_of_folder(name) || name == "host" || name == "analyze" ||
           name.starts_with("mindstudio_profiler_");
  });
  source.weight_bytes = msprof_row_files(source.contents).weight_bytes();
  claims.sources.push_back(std::move(source));
}

Captures open_msprof(const Source& source, const ReadOptions& options) {
  auto capture = std::make_unique<AscendCapture>(source, "msprof", msprof_row_files(source.contents));
  capture->profile.richness = 1;
  std::vector<int32_t>& devices = capture->profile.devices;
  for (const std::string& name : source.contents.folders)
    devices.push_back(device_of_folder(name).value_or(0));
  sort_items(devices);
  capture->files.timeline = capture->identify_from(capture->files.timeline);

  bool has_info = false;
  for (const auto& [name, file] : source.contents.files) {
    if (is_device_info(name)) {
      const size_t earlier_issues = capture->identity_issues.size();
      read_info_file(file, "info.json", *capture);
      has_info = has_info || capture->identity_issues.size() == earlier_issues;
    } else if (device_of_folder(name) || name == "analyze" || name == timeline_folder) {
      capture->identity_issues.push_back(InputError(file.damage).as_issue("folder", file.path));
    }
  }
  capture->profile.numbered_by_device = has_info && !capture->profile.rank;
  if (options.wants_timelines) capture->core_mhz = read_core_mhz(source.contents);
  return AscendCapture::finished(std::move(capture), options);
}

}  // namespace

}  // namespace rankfold::ascend

namespace rankfold {

extern const Format msprof_format{
    .name = ascend::msprof_name,
    .looks_like = "msprof: a PROF_* folder that holds msprof_<timestamp>.db or device_N/info.json.N",
    .wants_file = ascend::wants_msprof_file,
    .claim = ascend::claim_msprof,
    .open = ascend::open_msprof,
    .is_copied_whole = true};

}  // namespace rankfold
