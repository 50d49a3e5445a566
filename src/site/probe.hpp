#pragma once

#include <vector>

#include "site/host.hpp"

namespace rankfold::site {

struct ProbeOptions {
  std::string folder;
  HostOptions host;
  std::optional<int64_t> rank;  // Empty: the launcher's.
  std::vector<std::string> command;
  int watched_process = 0;
  double interval_s = 1;
  double duration_s = INFINITY;
};

/// Records the host, and the memory of the command or the watched process if there is one. Returns the
/// command's exit status, or dies of the signal that ended it.
int probe(const ProbeOptions& options);

}  // namespace rankfold::site
