#include "pipeline/cycles.hpp"

#include "readers/registry.hpp"
#include "support/collector.hpp"

namespace rankfold {

ArchivedCycles::ArchivedCycles(const Captures& captures) {
  for (const auto& capture : captures) {
    if (capture->profile.may_be_cycle && !capture->profile.archive.empty())
      by_path_[capture->profile.path] = capture;
  }
}

Captures ArchivedCycles::cycles_of(std::shared_ptr<Capture> newest,
                                   const std::vector<std::string>& earlier_paths,
                                   const ReadOptions& options) const {
  Captures cycles;
  for (const std::string& path : earlier_paths) {
    if (const auto held = by_path_.find(path); held != by_path_.end()) {
      cycles.push_back(held->second);
    } else if (const auto source = claim_file(disk_file(path), options)) {
      append(cycles, open_source(*source, options));
    }
  }
  cycles.push_back(std::move(newest));
  return cycles;
}

}  // namespace rankfold
