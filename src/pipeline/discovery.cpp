#include "pipeline/discovery.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "input/archive.hpp"
#include "model/limits.hpp"
#include "model/result_files.hpp"
#include "readers/registry.hpp"
#include "support/balance.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr size_t staging_memory_bytes = size_t{96} << 20;

/// What one path turned out to hold.
struct Visit {
  std::string path;
  std::string real_path;
  std::vector<Source> sources;
  std::vector<std::string> next_paths;
  Issues issues;

  static auto fields(auto& self) {
    return std::tie(self.path, self.real_path, self.sources, self.next_paths, self.issues);
  }
};

/// Our own output, a capture that is still being written, and the shadow tree that macOS adds to a zip file.
bool is_worth_visiting(std::string_view folder) {
  return folder != result_files::folder && folder != "__MACOSX" &&
         !(folder.starts_with('.') && folder.ends_with(".partial"));
}

/// A file that holds many ranks may need others beside it, so it is claimed with its folder.
std::vector<Source> claim_named_file(const std::string& path, const ReadOptions& options) {
  const auto source = claim_file(disk_file(path), options);
  if (!source) return {};
  if (source->share_count > 0) return {*source};
  std::vector<Source> sources =
      claim_folder(*disk_folder(std::filesystem::path(path).parent_path(), is_wanted_file), options).sources;
  std::erase_if(sources, [&](const Source& other) { return other.path != path; });
  return sources;
}

Visit visit(const std::string& path, const ReadOptions& options) {
  std::error_code error;
  // Device numbers would be cheaper, but differ between the hosts that mount one file system.
  Visit found{path, std::filesystem::canonical(path, error)};
  if (error) found.real_path = path;
  try {
    if (std::filesystem::is_regular_file(path, error)) {
      found.sources = claim_named_file(path, options);
      if (found.sources.empty()) throw InputError("it is neither a folder nor a profile or an archive");
      return found;
    }
    Claims claims = claim_folder(*disk_folder(path, is_wanted_file), options);
    found.sources = std::move(claims.sources);
    for (const std::string& name : claims.folders_to_visit) {
      if (is_worth_visiting(name)) found.next_paths.push_back(child_path(path, name));
    }
  } catch (const InputError& cause) {
    found.issues.push_back(cause.as_issue("folder", path));
  }
  return found;
}

std::vector<Visit> visit_together(const std::vector<std::string>& paths, const ReadOptions& options,
                                  Communicator& processes, const Workers& workers) {
  std::vector<std::vector<std::string>> shares(static_cast<size_t>(processes.count()));
  for (size_t index = 0; index < paths.size(); ++index) shares[index % shares.size()].push_back(paths[index]);
  const std::vector<std::string> own = scatter(processes, shares);
  std::vector<Visit> visits(own.size());
  workers.for_each(own.size(), [&](size_t index) { visits[index] = visit(own[index], options); });
  visits = concatenate(processes, std::move(visits));
  // Of two ways to one folder, the one without a link.
  sort_items(visits, [](const Visit& a, const Visit& b) {
    return std::pair(a.path != a.real_path, std::string_view(a.path)) <
           std::pair(b.path != b.real_path, std::string_view(b.path));
  });
  return visits;
}

void claim_tree(Folder& folder, const ReadOptions& options, std::vector<Source>& sources) {
  Claims claims = claim_folder(folder, options);
  append(sources, std::move(claims.sources));
  for (const std::string& name : claims.folders_to_visit) {
    if (is_worth_visiting(name)) claim_tree(folder.child(name), options, sources);
  }
}

struct Opener {
  const ReadOptions& options;
  const Workers& workers;
  Collector<Issue>& issues;
  bool is_shared;
  Spool spool{staging_memory_bytes};
  Collector<std::shared_ptr<Capture>> captures;

  /// Each source is dropped once it is open, and with it the members that its captures do not need.
  void open_all(std::vector<Source> sources, int nesting, const std::string& outer_archive = "") {
    workers.for_each(sources.size(), [&](size_t index) {
      Source source = std::move(sources[index]);
      if (is_archive(source))
        return open_archive(source, nesting, nesting == 0 ? source.path : outer_archive);
      Captures opened = open_source(source, options);
      if (is_shared && nesting == 0 && opened.size() == 1) opened.front()->sole_source = std::move(source);
      for (const auto& capture : opened) capture->profile.archive = outer_archive;
      captures.add_all(std::move(opened));
    });
  }

  void open_archive(const Source& archive, int nesting, const std::string& outer_archive) {
    if (nesting == limits::archive_nesting) {
      issues.add({IssueCode::over_limit, "archive", archive.path, "archives may be nested only two deep"});
      return;
    }
    Issues found;
    std::vector<Source> inside;
    claim_tree(*stage_archive(archive.contents.files.begin()->second, wanted_members, spool, found), options,
               inside);
    issues.add_all(std::move(found));
    open_all(std::move(inside), nesting + 1, outer_archive);
  }
};

}  // namespace

std::vector<Source> discover(const std::vector<std::string>& inputs, const ReadOptions& options,
                             Communicator& processes, const Workers& workers, Collector<Issue>& issues) {
  std::vector<std::string> level;
  for (const std::string& input : processes.is_root() ? inputs : std::vector<std::string>()) {
    std::error_code absent;
    const std::string real_path = std::filesystem::canonical(input, absent);
    level.push_back(absent ? input : real_path);
  }
  std::set<std::string> visited;
  std::map<std::string, Source> sources;
  while (broadcast(processes, !level.empty())) {
    for (Visit& found : visit_together(std::exchange(level, {}), options, processes, workers)) {
      if (!visited.insert(found.real_path).second) continue;
      for (Source& source : found.sources)
        sources.emplace(source.path + '\0' + source.format + std::to_string(source.share), std::move(source));
      append(level, std::move(found.next_paths));
      issues.add_all(std::move(found.issues));
    }
  }
  std::vector<Source> sorted;
  sorted.reserve(sources.size());
  for (auto& [key, source] : sources) sorted.push_back(std::move(source));
  return sorted;
}

std::string fingerprint_of(const std::vector<Source>& sources) {
  Bytes files;
  for (const Source& source : sources) wire::write(files, source.contents.files);
  return fingerprint(files);
}

std::vector<Source> assign(std::vector<Source> sources, const ReadOptions& options, bool root_writes_all,
                           Communicator& processes) {
  std::vector<uint64_t> weights(sources.size());
  std::transform(sources.begin(), sources.end(), weights.begin(), [&](const Source& source) {
    return source.weight_bytes + (options.wants_timelines ? source.timeline_bytes : 0);
  });
  const auto count = static_cast<size_t>(processes.count());
  // The root also writes the others' pages, which costs it about a quarter of reading them.
  std::vector<uint64_t> start_loads(count);
  const bool is_copied = std::all_of(sources.begin(), sources.end(), is_copied_whole);
  if (root_writes_all && is_copied && !options.wants_timelines) {
    const uint64_t total = std::accumulate(weights.begin(), weights.end(), uint64_t{0});
    start_loads.front() = total / count * (count - 1) / 4;
  }
  std::vector<std::vector<Source>> shares;
  for (const std::vector<size_t>& bin : balance(weights, start_loads)) {
    std::vector<Source>& share = shares.emplace_back();
    for (const size_t index : bin) share.push_back(std::move(sources[index]));
  }
  return count == 1 ? std::move(shares.front()) : scatter(processes, shares);
}

Captures open_sources(std::vector<Source> sources, const ReadOptions& options, const Workers& workers,
                      Collector<Issue>& issues, bool is_shared) {
  Opener opener{options, workers, issues, is_shared};
  opener.open_all(std::move(sources), 0);
  Captures captures = opener.captures.take();
  sort_items(captures, [](const auto& a, const auto& b) {
    return std::tie(b->weight_bytes, a->profile.path) < std::tie(a->weight_bytes, b->profile.path);
  });
  return captures;
}

}  // namespace rankfold
