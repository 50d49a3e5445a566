#pragma once

#include "input/json.hpp"
#include "readers/trace/trace.hpp"

namespace rankfold::kineto {

struct ProcessGroup {
  std::string name;  // In the model.
  RankSet members;
};
using ProcessGroups = std::map<std::string, ProcessGroup, std::less<>>;  // By PyTorch's name.

/// Adds the elements of `traceEvents` to a Trace.
class EventReader {
 public:
  EventReader(Trace& trace, Symbols& symbols, const NumberPattern& step_pattern, const ProcessGroups& groups,
              std::optional<Rank> rank)
      : trace_(trace), symbols_(symbols), step_pattern_(step_pattern), groups_(groups), rank_(rank) {}

  void read(Json& element);

 private:
  struct Event;
  void add_device_work(const Event& event, int64_t start_ns, int64_t end_ns);
  void add_annotation(const Event& event, int64_t start_ns, int64_t end_ns);
  Message message_of(const Event& event);

  Trace& trace_;
  Symbols& symbols_;
  const NumberPattern& step_pattern_;
  const ProcessGroups& groups_;
  std::optional<Rank> rank_;
};

}  // namespace rankfold::kineto
