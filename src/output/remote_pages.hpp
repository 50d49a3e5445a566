#pragma once

#include "output/page_file.hpp"
#include "parallel/communicator.hpp"
#include "support/collector.hpp"
#include "support/spool.hpp"

namespace rankfold {

/// Chunks that a process writes into the root's file itself. They wait in node-local scratch until the root
/// has given each its place, so only their descriptions travel.
class RemotePages {
 public:
  /// Thread-safe.
  void add(Bytes chunk_message);
  /// Collective. `file` and `path` are the root's.
  void write(Communicator& processes, PageFile* file, const std::string& path);

 private:
  Spool spool_{size_t{32} << 20};
  Collector<std::pair<Blob, Bytes>> chunks_;  // With their descriptions.
};

}  // namespace rankfold
