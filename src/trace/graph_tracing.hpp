#pragma once

#include "model/traced_graph.hpp"
#include "trace/host_activity.hpp"
#include "trace/launch_order.hpp"

namespace rankfold {

struct TracingSources {
  LaunchOrder& order;
  HostActivity& host;
  uint32_t main_thread;
  const StepRanges& steps;
  const Messages& messages;
  const std::vector<float>& exposed_us;  // By message.
  int64_t origin_ns;
};

/// Goes through a capture as its host did, and parts work from waiting. docs/graph.md has the rules.
/// Its shares of named work are yet to be named.
TracedGraph trace_graph(const TracingSources& sources);

}  // namespace rankfold
