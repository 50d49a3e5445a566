#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/steps.hpp"
#include "support/function_ref.hpp"

namespace rankfold {

struct Attendee {
  uint32_t member;
  uint32_t call;
};

/// Meetings end to end, each with its attendees by member.
struct Meetings {
  std::vector<Attendee> attendees;
  std::vector<size_t> starts{0};

  void close() { starts.push_back(attendees.size()); }
  [[nodiscard]] size_t size() const { return starts.size() - 1; }
  std::span<const Attendee> operator[](size_t meeting) const {
    return std::span(attendees).subspan(starts[meeting], starts[meeting + 1] - starts[meeting]);
  }
};

/// How far a call's label can be trusted to be the same on every member.
enum class Label : uint8_t {
  none,
  name,      // Less than order, since ranks may count from different calls.
  sequence,  // Wholly.
};

struct MeetingKey {
  StepId step;
  uint32_t series;  // Calls of different series never meet.
  uint32_t label = 0;
  Label trust = Label::none;

  /// Members whose calls are all alike meet call by call. Names count only where order fails.
  [[nodiscard]] bool is_like(const MeetingKey& other) const {
    return step == other.step && series == other.series && trust == other.trust &&
           (trust != Label::sequence || label == other.label);
  }
};

/// The one matcher of a group's collectives. They match by sequence number; else by order, in a step in which
/// every member made as many; else by name. A call that matches nothing is a meeting of one.
class MeetingFinder {
 public:
  /// By member, and each member's by start.
  void add(Attendee attendee, const MeetingKey& key);
  using Fallback = FunctionRef<void(std::span<const Attendee> series, Meetings& meetings)>;
  [[nodiscard]] Meetings find() const;
  /// `meet_unlabelled` takes a series without labels of which the members did not make as many.
  [[nodiscard]] Meetings find(Fallback meet_unlabelled) const;

 private:
  struct Series {
    std::vector<Attendee> attendees;
    std::vector<uint32_t> labels;
  };
  std::map<std::tuple<Label, StepId, uint32_t>, Series> series_;
};

}  // namespace rankfold
