#include <algorithm>
#include <array>

#include "readers/ascend/capture.hpp"
#include "readers/ascend/identity.hpp"
#include "readers/ascend/naming.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

constexpr std::string_view framework_name = "ascend-framework";

const std::string output_folder = "ASCEND_PROFILER_OUTPUT";
constexpr std::string_view pytorch_database = "ascend_pytorch_profiler";
constexpr std::string_view mindspore_database = "ascend_mindspore_profiler";
constexpr std::array<std::string_view, 5> row_files{"analysis.db", "communication_analyzer.db",
                                                    "communication.json", "communication_matrix.json",
                                                    "step_trace_time.csv"};

/// "3" for "<stem>_3<extension>", and "" for "<stem><extension>".
Text rank_in(std::string_view name, std::string_view stem, std::string_view extension) {
  const Text middle = between(name, stem, extension);
  if (!middle || middle->empty()) return middle;
  const Text rank = between(*middle, "_", "");
  return rank && (all_digits(*rank) || rank == "-1") ? rank : std::nullopt;
}

Text rank_in_database(std::string_view name) {
  const Text rank = rank_in(name, pytorch_database, ".db");
  return rank ? rank : rank_in(name, mindspore_database, ".db");
}

Text rank_in_info(std::string_view name) { return rank_in(name, "profiler_info", ".json"); }

bool wants_framework_file(std::string_view full_name) {
  const std::string_view name = without_companion_suffix(full_name);
  return std::find(row_files.begin(), row_files.end(), name) != row_files.end() ||
         name == "profiler_metadata.json" || rank_in_database(name) || rank_in_info(name);
}

bool is_raw_data(std::string_view folder) { return folder.starts_with("PROF_") || folder == "FRAMEWORK"; }

RowFiles framework_row_files(const Listing& contents, bool is_mindspore) {
  RowFiles files(contents, is_mindspore ? "communication_analyzer.db" : "analysis.db");
  files.analyzer_has_steps = !is_mindspore;
  files.step_text_name = "step_trace_time.csv";
  files.step_csv = find_file(contents, files.step_text_name);
  return files;
}

bool is_mindspore(const Source& source) {
  const auto& files = source.contents.files;
  const auto holds = [&](std::string_view stem) {
    const auto next = files.lower_bound(stem);
    return next != files.end() && next->first.starts_with(stem);
  };
  if (holds(pytorch_database) || holds("analysis.db")) return false;
  return holds(mindspore_database) || holds("communication_analyzer.db") ||
         source.path.ends_with("ascend_ms");
}

/// MindSpore names its device only by a folder inside the raw data. A file there describes the chip.
void add_device_folders(Folder& folder, bool wants_chip, Source& source) {
  for (const std::string& name : folder.list().folders) {
    if (!name.starts_with("PROF_")) continue;
    try {
      for (const std::string& inner : folder.child(name).list().folders) {
        if (!device_of_folder(inner)) continue;
        if (is_mindspore(source)) source.contents.folders.insert(inner);
        if (wants_chip)
          source.extras.files.merge(decltype(Listing::files)(folder.child(name).child(inner).list().files));
      }
    } catch (const InputError&) {
      continue;  // The device is then reported as unknown, unless the database has it.
    }
  }
}

void claim_framework(Folder& folder, Claims& claims) {
  const Listing& listing = folder.list();
  const bool has_output = listing.folders.contains(output_folder);
  // Without that folder the capture was flattened by hand, or was never analysed.
  const bool has_identity = std::any_of(listing.files.begin(), listing.files.end(), [](const auto& file) {
    return rank_in_database(file.first) || rank_in_info(file.first);
  });
  if (!has_output && !has_identity && !listing.folders.contains("FRAMEWORK")) return;

  Source source{std::string(framework_name), folder.path(), {.files = listing.files}};
  if (has_output) {
    claims.folders_to_visit.clear();
    try {
      for (const auto& [name, file] : folder.child(output_folder).list().files)
        source.contents.files[name] = file;
    } catch (const InputError& error) {
      source.contents.files[output_folder] = {.path = child_path(folder.path(), output_folder),
                                              .damage = error.what()};
    }
  } else {
    // A stray file must not hide the rank folders beside it.
    std::erase_if(claims.folders_to_visit, is_raw_data);
  }
  if (is_mindspore(source) || claims.wants_timelines)
    add_device_folders(folder, claims.wants_timelines, source);
  source.weight_bytes = framework_row_files(source.contents, is_mindspore(source)).weight_bytes();
  for (const auto& [name, file] : source.contents.files) {
    if (name.starts_with(mindspore_database)) source.weight_bytes += file.size_bytes;
    if (name.starts_with(pytorch_database)) source.timeline_bytes += file.size_bytes;
  }
  claims.sources.push_back(std::move(source));
}

/// Of several profiler databases in one folder, the one that profiler_info agrees with.
std::optional<DatabaseFiles> choose_database(const Listing& contents, Capture& capture) {
  std::vector<std::string> names;
  for (const auto& [name, file] : contents.files) {
    const Text rank = rank_in_database(name);
    if (!rank) continue;
    const bool agrees = contents.files.contains("profiler_info_" + std::string(*rank) + ".json");
    names.insert(agrees ? names.begin() : names.end(), name);
  }
  if (names.empty()) return std::nullopt;
  if (names.size() > 1) {
    capture.identity_issues.push_back({IssueCode::mixed_runs, std::string(profiler_database_subject),
                                       capture.profile.path,
                                       "the folder holds " + join(names, ", ") + "; only the first is used"});
  }
  return find_database(contents, names.front());
}

Captures open_framework(const Source& source, const ReadOptions& options) {
  const Listing& contents = source.contents;
  const bool mindspore = is_mindspore(source);
  auto capture = std::make_unique<AscendCapture>(source, mindspore ? "MindSpore" : "PyTorch",
                                                 framework_row_files(contents, mindspore));
  capture->profile.richness = 2;
  if (const auto folder = find_file(contents, output_folder)) {
    capture->identity_issues.push_back(InputError(folder->damage).as_issue("folder", folder->path));
  }
  for (const std::string& name : contents.folders)
    capture->profile.devices.push_back(device_of_folder(name).value_or(0));

  const auto database = choose_database(contents, *capture);
  if (database)
    take_rank(rank_in_database(base_name(database->main.path)).value_or(""), database->main.path, *capture);
  for (const auto& [name, file] : contents.files) {
    const Text rank = rank_in_info(name);
    if (rank) take_rank(*rank, file.path, *capture);
    if (rank && !capture->profile.rank) read_info_file(file, "profiler_info.json", *capture);
  }
  auto readable = capture->identify_from(database);
  if (mindspore) capture->files.timeline = std::move(readable);
  if (const auto file = find_file(contents, "profiler_metadata.json")) read_metadata_file(*file, *capture);
  // Text alone does not tell the two frameworks apart, and users rename folders.
  if (!capture->files.expects_databases && !mindspore && !source.path.ends_with("ascend_pt")) {
    capture->profile.profiler.clear();
  }
  capture->core_mhz = read_core_mhz(source.extras);
  return AscendCapture::finished(std::move(capture), options);
}

}  // namespace

}  // namespace rankfold::ascend

namespace rankfold {

extern const Format ascend_framework_format{
    .name = ascend::framework_name,
    .looks_like = "PyTorch and MindSpore: a folder that holds ASCEND_PROFILER_OUTPUT",
    .wants_file = ascend::wants_framework_file,
    .claim = ascend::claim_framework,
    .open = ascend::open_framework,
    .is_copied_whole = true};

}  // namespace rankfold
