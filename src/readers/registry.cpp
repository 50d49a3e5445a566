#include "readers/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "input/archive.hpp"
#include "readers/ascend/formats.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::array formats{&ascend::framework_format, &ascend::msprof_format, &ascend::msmonitor_format};
constexpr std::string_view archive_format = "archive";

/// Shows one file as if it were alone in its folder.
class LoneFile final : public Folder {
 public:
  explicit LoneFile(const File& file) : Folder(file.path) {
    listing_.files.emplace(base_name(file.path), file);
  }
  const Listing& list() override { return listing_; }
  Folder& child(const std::string& /*name*/) override { throw std::logic_error("a file has no subfolders"); }

 private:
  Listing listing_;
};

}  // namespace

bool is_wanted_file(std::string_view name) {
  return is_archive_name(name) || std::any_of(formats.begin(), formats.end(),
                                              [&](const Format* format) { return format->wants_file(name); });
}

Claims claim_folder(Folder& folder) {
  Claims claims{.folders_to_visit = folder.list().folders};
  for (const Format* format : formats) format->claim(folder, claims);
  for (const auto& [name, file] : folder.list().files) {
    if (is_archive_name(name)) {
      claims.sources.push_back(
          {std::string(archive_format), file.path, {.files = {{name, file}}}, file.size_bytes});
    }
  }
  return claims;
}

std::optional<Source> claim_file(const File& file) {
  LoneFile folder(file);
  Claims claims = claim_folder(folder);
  if (claims.sources.empty()) return std::nullopt;
  return std::move(claims.sources.front());
}

bool is_archive(const Source& source) { return source.format == archive_format; }

Captures open_source(const Source& source) {
  for (const Format* format : formats) {
    if (format->name == source.format) return format->open(source);
  }
  throw std::logic_error("no format is called " + source.format);
}

std::string describe_formats() {
  std::string lines;
  for (const Format* format : formats) lines += fmt::format("  {}\n", format->looks_like);
  return lines + "  any of these inside .tar, .tar.gz, .tar.xz, .tar.zst, .tar.bz2 or .zip";
}

}  // namespace rankfold
