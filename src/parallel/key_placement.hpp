#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace rankfold {

/// Its strength, and the keys that it would keep in one process.
using KeyTie = std::pair<uint64_t, std::vector<std::string>>;

/// What one process holds for a shuffle.
struct KeyOffer {
  std::vector<std::pair<std::string, uint64_t>> sizes_bytes;
  std::vector<KeyTie> ties;

  static auto fields(auto& self) { return std::tie(self.sizes_bytes, self.ties); }
};

struct KeyPlace {
  int32_t owner = 0;
  int32_t position = 0;
  int32_t cluster = 0;
};

struct KeyRoute {
  std::vector<KeyPlace> places;  // Of a process's keys.
  uint64_t round_count = 0;

  static auto fields(auto& self) { return std::tie(self.places, self.round_count); }
};

/// Half of the 512 MiB that a process is held to.
constexpr uint64_t most_cluster_bytes = uint64_t{256} << 20;

/// For each process, where its keys go, and in how many rounds the busiest keeps its buffers small.
std::vector<KeyRoute> place_keys(std::vector<KeyOffer> offers);

}  // namespace rankfold
