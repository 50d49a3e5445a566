#include <algorithm>

#include "readers/capture_parts.hpp"
#include "readers/otf2/otf2_captures.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view otf2_name = "otf2";

/// NAME.otf2 is the anchor, NAME.def has the definitions, and the folder NAME has two files for each thread.
void claim_anchors(Folder& folder, Claims& claims) {
  constexpr size_t threads_in_a_share = 16;
  constexpr size_t most_shares = 4096;
  const Listing& listing = folder.list();
  for (const auto& [name, anchor] : listing.files) {
    const std::string stem(between(name, "", ".otf2").value_or(""));
    if (stem.empty() || stem.starts_with("._")) continue;
    Source source{std::string(otf2_name), anchor.path, {.files = {{name, anchor}}}, anchor.size_bytes};
    source.share_count = 0;
    if (const auto definitions = find_file(listing, stem + ".def"))
      source.contents.files.emplace(stem + ".def", *definitions);
    if (listing.folders.contains(stem)) {
      claims.folders_to_visit.erase(stem);
      const auto& files = folder.child(stem).list().files;
      for (const auto& [member, file] : files) {
        source.weight_bytes += file.size_bytes;
        if (anchor.pieces) source.contents.files.emplace(child_path(stem, member), file);
      }
      // Only the process that unpacked an archive has its members.
      source.share_count =
          anchor.pieces ? 1
                        : std::clamp<size_t>(files.size() / 2 / (files.size() < 256 ? 1 : threads_in_a_share),
                                             1, most_shares);
      source.weight_bytes /= source.share_count;
    }
    do {
      claims.sources.push_back(source);
    } while (++source.share < source.share_count);
  }
}

Captures open_otf2([[maybe_unused]] const Source& source, [[maybe_unused]] const ReadOptions& options) {
#ifdef RANKFOLD_HAS_OTF2
  return otf2::open_share(source, options);
#else
  throw InputError(
      "this build cannot read OTF2; install its library (Debian: libotf2-trace-dev) and run CMake again");
#endif
}

}  // namespace

extern const Format otf2_format{
    .name = otf2_name,
    .looks_like = "Score-P, TAU and EZTrace: NAME.otf2 beside NAME.def and the folder NAME",
    .wants_file =
        [](std::string_view name) {
          return name.ends_with(".otf2") || name.ends_with(".def") || name.ends_with(".evt");
        },
    .claim = claim_anchors,
    .open = open_otf2};

}  // namespace rankfold
