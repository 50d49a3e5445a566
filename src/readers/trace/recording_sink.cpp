#include "readers/trace/recording_sink.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/short_text.hpp"
#include "support/sorting.hpp"

namespace rankfold {

void RecordingSink::add(std::span<const Message> batch) {
  for (const Message& message : batch) {
    // An all-to-all may skip members.
    const bool needs_all = synchronises(message.kind) && message.kind != MessageKind::other &&
                           message.kind != MessageKind::all_to_all;
    if (needs_all && message.start_ns > 0 && symbols_[message.step] != outside_steps_name)
      meetings_[{message.group, message.step}].push_back(
          {0, message.start_ns, std::max(message.end_ns, message.awaited_to_ns), message.is_kernel});
  }
}

void RecordingSink::add(std::span<const Course> batch) {
  // The steps of a script are its own to number, and its runs are no replicas.
  if (batch.front().engine == Engine::generate) return;
  for (const ServedStep& step : batch.front().served) {
    if (first_requests_.size() < Opening::most_steps) first_requests_.push_back(step.requests);
  }
}

void RecordingSink::complete(Recording& recording) const {
  constexpr size_t most_meetings = 16;
  constexpr size_t most_groups = 6;
  if (steps_.empty()) return;
  recording.is_surveyed = true;
  recording.first_requests = first_requests_;
  recording.start_ns = steps_.front().start_ns;
  recording.end_ns = steps_.back().end_ns;
  recording.step_count = std::ssize(steps_);
  for (const StepBounds& step : steps_) {
    if (step.follows_previous) recording.inner_steps_ns += step.end_ns - step.start_ns;
    recording.longest_step_ns = std::max(recording.longest_step_ns, step.end_ns - step.start_ns);
    if (step.step == unmarked_step || step.inferred_rounds > 0) continue;
    const StepSpan known = recording.steps.value_or(StepSpan{step.step, step.step});
    recording.steps = {std::min<int64_t>(known.first, step.step), std::max<int64_t>(known.last, step.step)};
  }
  for (const auto& [place, calls] : meetings_) {
    const Text name = symbols_[place.first];
    // One call in each step leaves no room for a second group.
    const bool is_one_group = name || (meetings_.size() == 1 && calls.size() <= steps_.size() + 1);
    std::vector<MeetingMark>& kept =
        recording.groups[is_one_group ? short_text::hash(name.value_or("only")) : Recording::unnamed_group]
            .meetings;
    for (size_t index = 0; index < calls.size(); ++index) {
      // With their count, so that a rank which lost one matches none.
      const uint32_t key =
          short_text::hash(fmt::format("{} {} {}", symbols_[place.second].value_or(""), index, calls.size()));
      kept.push_back({key, calls[index].start_ns, calls[index].end_ns, calls[index].is_kernel});
    }
    // The lowest keys are a sample that every member draws alike.
    sort_by(kept, [](auto& own) { return own.key; });
    kept.resize(std::min(kept.size(), most_meetings));
    kept.shrink_to_fit();
  }
  while (recording.groups.size() > most_groups) recording.groups.erase(std::prev(recording.groups.end()));
}

}  // namespace rankfold
