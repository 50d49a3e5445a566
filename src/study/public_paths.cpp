#include "study/public_paths.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr std::string_view path_ends = " \t\n\"'\\,;:()<>[]`|";

/// Calls `shorten` with the text from each absolute path's start on. That appends what is to stand for the
/// path's first bytes, and returns their number.
std::string with_paths_replaced(std::string_view text,
                                FunctionRef<size_t(std::string_view, std::string&)> shorten) {
  std::string out;
  size_t copied = 0;
  for (size_t start = text.find('/'); start != std::string_view::npos;
       start = text.find('/', std::max(copied, start + 1))) {
    const bool follows_break = start == 0 || text[start - 1] == '=' ||
                               path_ends.find(text[start - 1]) != std::string_view::npos ||
                               text.substr(0, start).ends_with("\\n");
    if (!follows_break) continue;
    out += text.substr(copied, start - copied);
    copied = start + shorten(text.substr(start), out);
  }
  return out.append(text.substr(copied));
}

bool lies_in(std::string_view text, std::string_view folder) {
  const Text rest = between(text, folder, "");
  return folder.size() > 1 && rest &&
         (rest->empty() || rest->front() == '/' || path_ends.find(rest->front()) != std::string_view::npos);
}

/// The job may have run as another user and on another machine, so the usual places count as well as this
/// user's.
size_t home_bytes(std::string_view text) {
  const char* own = std::getenv("HOME");
  for (const std::string_view home : {own != nullptr ? own : "", "/root"}) {
    if (lies_in(text, home)) return home.size();
  }
  const std::vector<std::string_view> names = split(text.substr(0, text.find_first_of(path_ends)), '/');
  for (size_t index = 1; index + 1 < names.size(); ++index) {
    const std::string name =
        lower_case(names[index].substr(0, names[index].find_last_not_of("0123456789") + 1));
    if (name != "home" && name != "homes" && name != "users") continue;
    // Large sites sort homes by their first letter.
    const std::string_view user =
        names[index + (names[index + 1].size() == 1 && index + 3 < names.size() ? 2 : 1)];
    return user.data() + user.size() - text.data();
  }
  return 0;
}

/// Of a result that does not state it.
std::string common_folder(const StoredResult& result) {
  std::string folder;
  result.query("SELECT min(profilePath), max(profilePath) FROM RankDeviceMap", [&](const SqlRow& row) {
    const std::string_view first = row.text(0).value_or("");
    const std::string_view last = row.text(1).value_or("");
    folder =
        std::string(first.begin(), std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first);
  });
  return std::filesystem::path(folder).parent_path();
}

}  // namespace

std::string without_home(std::string_view text) {
  return with_paths_replaced(text, [](std::string_view path, std::string& out) {
    const size_t count = home_bytes(path);
    if (count > 0) out += '~';
    return count;
  });
}

PublicPaths::PublicPaths(const StoredResult& result) : run_info(result.run_info()) {
  const OwnedText stated = result.info("provenance.input_roots");
  const std::string roots = stated ? *stated : common_folder(result);
  for (std::string_view root : split(roots, '\n')) {
    if (root.ends_with('/')) root.remove_suffix(1);
    const std::string quoted = json_quoted(root);
    roots_.insert(roots_.end(), {std::string(root), quoted.substr(1, quoted.size() - 2)});
  }
  sort_items(roots_, [](auto& a, auto& b) { return a.size() > b.size(); });
  run_info.erase("provenance.input_roots");
  if (const OwnedText inputs = result.info("provenance.inputs")) {
    std::vector<std::string> names;
    for (const std::string_view input : split(*inputs, '\n')) {
      const std::string path = without_home(input.substr(0, input.find_last_not_of('/') + 1));
      names.emplace_back(base_name(path));
    }
    run_info["provenance.inputs"] = join(names, "\n");
  }
}

std::string PublicPaths::shortened(std::string_view text) const {
  return without_home(with_paths_replaced(text, [&](std::string_view path, std::string& out) -> size_t {
    for (const std::string& root : roots_) {
      if (!lies_in(path, root)) continue;
      if (path.substr(root.size()).starts_with('/')) return root.size() + 1;
      out += '.';
      return root.size();
    }
    return 0;
  }));
}

}  // namespace rankfold
