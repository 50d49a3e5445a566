#include "trace/device_share.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {

bool DeviceShare::add_work(const Span& work) {
  const bool is_own = std::count(foreign_devices_.begin(), foreign_devices_.end(), work.track.device) == 0;
  correlations_.emplace_back(work.correlation, is_own);
  return is_own;
}

void DeviceShare::settle(Launches& own) {
  sort_items(correlations_);
  const auto has_work = [&](const Launch& launch, bool is_own) {
    return std::binary_search(correlations_.begin(), correlations_.end(),
                              std::pair(launch.correlation, is_own));
  };
  for (const Launch& launch : launches_) {
    if (has_work(launch, false)) foreign_threads_.insert(launch.thread);
  }
  for (const Launch& launch : launches_) {
    if (has_work(launch, true)) foreign_threads_.erase(launch.thread);
  }
  for (const Launch& launch : launches_) {
    if (has_work(launch, true) || (!has_work(launch, false) && !is_foreign(launch.thread))) own.add(launch);
  }
  launches_ = {};
  correlations_ = {};
}

}  // namespace rankfold
