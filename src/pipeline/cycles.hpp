#pragma once

#include <map>

#include "readers/format.hpp"

namespace rankfold {

/// Finds a rank's earlier captures by their paths. Those in archives cannot be opened again, so they are
/// held.
class ArchivedCycles {
 public:
  explicit ArchivedCycles(const Captures& captures);

  /// The earlier ones, and then `newest`. Thread-safe.
  [[nodiscard]] Captures cycles_of(std::shared_ptr<Capture> newest,
                                   const std::vector<std::string>& earlier_paths,
                                   const ReadOptions& options) const;

 private:
  std::map<std::string, std::shared_ptr<Capture>> by_path_;
};

}  // namespace rankfold
