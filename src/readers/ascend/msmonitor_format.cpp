#include "readers/ascend/capture.hpp"
#include "readers/ascend/identity.hpp"
#include "readers/ascend/naming.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

constexpr std::string_view msmonitor_name = "msmonitor";

/// The rank of msmonitor_<pid>_<timestamp>_<rank>.db.
Text rank_in_monitor_name(std::string_view name) {
  const Text middle = between(name, "msmonitor_", ".db");
  if (!middle) return std::nullopt;
  const auto words = split(*middle, '_');
  const bool has_form = words.size() == 3 && all_digits(words[0]) && all_digits(words[1]) &&
                        (all_digits(words[2]) || words[2] == "-1");
  return has_form ? Text(words[2]) : Text();
}

bool wants_msmonitor_file(std::string_view name) {
  return rank_in_monitor_name(without_companion_suffix(name)).has_value();
}

void claim_msmonitor(Folder& folder, Claims& claims) {
  const auto& files = folder.list().files;
  for (auto entry = files.begin(); entry != files.end(); ++entry) {
    const auto& [name, file] = *entry;
    if (!rank_in_monitor_name(name)) continue;
    Source source{std::string(msmonitor_name), file.path, {}, file.size_bytes};
    for (auto same = entry; same != files.end() && same->first.starts_with(name); ++same) {
      source.contents.files.insert(*same);
    }
    claims.sources.push_back(std::move(source));
  }
}

Captures open_msmonitor(const Source& source, const ReadOptions& options) {
  const std::string name(base_name(source.path));
  auto capture = std::make_unique<AscendCapture>(source, "msMonitor", RowFiles({}, ""));
  take_rank(rank_in_monitor_name(name).value_or(""), source.path, *capture);
  capture->files.timeline = capture->identify_from(find_database(source.contents, name));
  return AscendCapture::finished(std::move(capture), options);
}

}  // namespace

}  // namespace rankfold::ascend

namespace rankfold {

extern const Format msmonitor_format{.name = ascend::msmonitor_name,
                                     .looks_like = "msMonitor: msmonitor_<pid>_<timestamp>_<rank>.db",
                                     .wants_file = ascend::wants_msmonitor_file,
                                     .claim = ascend::claim_msmonitor,
                                     .open = ascend::open_msmonitor};

}  // namespace rankfold
