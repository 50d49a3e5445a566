#pragma once

#include <deque>
#include <map>

#include "trace/host_activity.hpp"

namespace rankfold {

/// Says what the host did on its way to a launch. The times asked for must rise.
class HostCauses {
 public:
  HostCauses(HostActivity& host, uint32_t main_thread);

  /// They tile the time, and last until the next call.
  const std::vector<HostStretch>& between(int64_t start_ns, int64_t end_ns, uint32_t launching_thread);

 private:
  void gather_stretches(int64_t start_ns, int64_t end_ns, uint32_t launching_thread);
  void append_stretches(uint32_t thread, int64_t start_ns, int64_t end_ns);
  void settle_time_between_calls();
  void follow_synchronisation();

  const HostActivity& host_;
  uint32_t main_thread_;
  HostStretches::Reader stretches_;
  const HostStretch* next_stretch_;
  std::map<uint32_t, std::deque<HostStretch>> recent_;  // By thread: those that a gap may still need.
  std::vector<HostStretch> gap_;
};

}  // namespace rankfold
