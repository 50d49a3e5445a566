#pragma once

#include "parallel/communicator.hpp"
#include "readers/format.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// Walks the inputs level by level, each level's folders shared among all processes and threads.
/// Collective; the root gets the sources, sorted by path. A folder or file that is reached twice,
/// through a link or a repeated input, counts once.
std::vector<Source> discover(const std::vector<std::string>& inputs, const ReadOptions& options,
                             Communicator& processes, const Workers& workers, Collector<Issue>& issues);

/// Changes if any file of any source is added, removed, resized or rewritten.
std::string fingerprint_of(const std::vector<Source>& sources);

/// Deals the root's sources by size. Collective; returns this process's share, largest first.
std::vector<Source> assign(std::vector<Source> sources, const ReadOptions& options, bool root_writes_all,
                           Communicator& processes);

/// Stages archives and reads every capture's identity. The captures come largest first. `is_shared` says
/// that other processes can open the sources too.
Captures open_sources(std::vector<Source> sources, const ReadOptions& options, const Workers& workers,
                      Collector<Issue>& issues, bool is_shared = false);

}  // namespace rankfold
