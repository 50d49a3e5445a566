#include "site/process_tree.hpp"

#include <unistd.h>

#include <filesystem>
#include <map>
#include <utility>

#include "site/system.hpp"
#include "support/text.hpp"

namespace rankfold::site {

std::optional<MemoryUse> ProcessTree::memory() {
  // The places in /proc/PID/stat after the name, which may hold anything: see proc(5).
  enum Field : uint8_t { state = 0, parent = 1, virtual_bytes = 20, resident_pages = 21 };
  std::map<int64_t, MemoryUse> uses;
  std::multimap<int64_t, int64_t> children;
  const auto earlier_strangers = std::exchange(strangers_, {});  // Ids of the ended may be used again.
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto id = parse_integer(entry.path().filename().string());
    if (!id) continue;
    if (earlier_strangers.contains(*id)) {
      strangers_.insert(*id);
      continue;
    }
    std::string line;
    try {
      line = read_small_file(entry.path() / "stat");
    } catch (const std::system_error&) {
      continue;  // It has just ended.
    }
    const auto fields = split(trimmed(std::string_view(line).substr(line.rfind(')') + 1)), ' ');
    if (fields.size() <= resident_pages || fields[state] == "Z") continue;
    const auto number = [&](Field field) { return parse_integer(fields[field]).value_or(0); };
    uses[*id] = {number(resident_pages) * ::sysconf(_SC_PAGESIZE), number(virtual_bytes)};
    children.emplace(number(parent), *id);
  }
  if (!uses.contains(root_)) return std::nullopt;
  MemoryUse sum;
  for (std::vector<int64_t> pending{root_}; !pending.empty();) {
    const int64_t id = pending.back();
    pending.pop_back();
    sum.resident_bytes += uses[id].resident_bytes;
    sum.virtual_bytes += uses[id].virtual_bytes;
    uses.erase(id);
    while (const auto child = children.extract(id)) pending.push_back(child.mapped());
  }
  for (const auto& [id, use] : uses) strangers_.insert(id);
  return sum;
}

}  // namespace rankfold::site
