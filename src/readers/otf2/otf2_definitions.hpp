#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/profile.hpp"

namespace rankfold::otf2 {

/// A trace's global definitions, in the terms that reading one rank needs.
struct Definitions {
  struct Location {
    uint64_t id = 0;
    bool is_device = false;
  };

  struct Process {
    std::vector<Location> locations;
    OwnedText host;
    std::vector<size_t> communicators;  // Indexes.
  };

  struct Communicator {
    std::string name;  // As messages know it.
    Group group;
    /// Positions in `group.members`, by the numbers that events give their peers. In an inter-communicator
    /// each side numbers the other, and the second list is for the ranks of the first.
    std::array<std::vector<int32_t>, 2> positions;

    [[nodiscard]] const std::vector<int32_t>& peers_of(int32_t position) const {
      const bool is_first_side =
          !positions[1].empty() && std::count(positions[0].begin(), positions[0].end(), position) > 0;
      return positions.at(is_first_side ? 1 : 0);
    }
  };

  struct Counter {
    std::string name;
    std::string unit;
  };

  /// Throws InputError.
  explicit Definitions(const std::string& anchor_path);

  double ns_per_tick = 1;
  uint64_t first_tick = 0;
  std::optional<int64_t> started_at_ms;  // Since 1970.
  bool counts_each_member = false;       // In the size of an all-reduce or an all-to-all.
  std::vector<Process> ranks;
  std::unordered_map<uint32_t, std::string> regions;
  std::vector<Communicator> communicators;
  std::unordered_map<uint32_t, size_t> communicator_indexes;
  std::map<uint32_t, std::vector<Counter>> metrics;
};

}  // namespace rankfold::otf2
