#pragma once

#include "model/rank_order.hpp"
#include "readers/trace/kineto_fields.hpp"
#include "readers/trace/operator_flops.hpp"
#include "trace/event_log.hpp"

namespace rankfold::kineto {

struct ProcessGroup {
  std::string name;  // In the model.
  RankOrder members;
};

/// What a trace's header says of its job.
struct ProcessGroups {
  std::map<std::string, ProcessGroup, std::less<>> by_name;  // PyTorch's.
  std::string pipeline;          // The name of the one that is described as a pipeline.
  std::string library = "nccl";  // That runs their kernels.
};

/// Groups that were split from one parent can share PyTorch's name.
std::string group_name_for(std::string_view name, Rank first_member);
/// From "[0, 1]", or from "[0, 2, 4, ..., 126]" if those are evenly spaced. A list that lacks its end needs
/// the group's `size`, which is 0 if unknown. Empty if they cannot be told.
RankOrder members_in_text(std::string_view text, int64_t size = 0);

/// Translates the elements of `traceEvents`.
class EventReader {
 public:
  EventReader(EventLog& log, Symbols& symbols, const ProcessGroups& groups, std::optional<Rank> rank)
      : log_(log), symbols_(symbols), groups_(groups), rank_(rank) {}

  std::unique_ptr<ElementBatch> make_batch();

  std::string_view only_label;  // Of a file that holds several ranks, as rank_label() gives it.
  std::string sole_label;       // Of one that is taken to hold one.
  uint32_t process = 0;         // A hash of the id of the one that launches or marks steps.

 private:
  void add(const Event& event);
  void add_operator(const Span& span, const Event& event);
  void add_annotation(const Span& span, const Event& event);
  void add_memory(const Event& event);
  Message message_of(const Event& event);
  const ProcessGroup* group_of(const Event& event);
  void set_peer(Message& message, const ProcessGroup* group, std::optional<Rank> peer) const;

  EventLog& log_;
  Symbols& symbols_;
  const ProcessGroups& groups_;
  std::optional<Rank> rank_;
  std::map<std::string, ProcessGroup, std::less<>> undeclared_groups_;
  Symbol last_name_ = no_symbol;
  FlopCounter flops_;
};

}  // namespace rankfold::kineto
