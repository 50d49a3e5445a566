#include "trace/step_ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/names.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace {

void move_range(StepRange& range, int64_t start_ns, int64_t end_ns, BadValues& bad) {
  bad.add("a step's range", fmt::format("{} to {} ns", range.start_ns, range.end_ns),
          "so it is put between its neighbours");
  range = {start_ns, end_ns, range.number};
}

/// The first step and the last have one neighbour, which the next step in must bear out.
void mend_ends(const std::vector<StepRange*>& steps, BadValues& bad) {
  if (steps.size() < 3) return;
  const auto follow = [](const StepRange& earlier, const StepRange& later) {
    return later.number - 1 == earlier.number && earlier.start_ns < later.start_ns &&
           earlier.end_ns < later.end_ns;
  };
  StepRange& first = *steps[0];
  if (const StepRange& next = *steps[1];
      next.number - 1 == first.number && follow(next, *steps[2]) && first.start_ns >= next.start_ns)
    move_range(first, std::max<int64_t>(1, next.start_ns - (first.end_ns - first.start_ns)), next.start_ns,
               bad);
  StepRange& last = *steps.back();
  if (const StepRange& previous = *steps.end()[-2]; last.number - 1 == previous.number &&
                                                    follow(*steps.end()[-3], previous) &&
                                                    last.end_ns <= previous.end_ns)
    move_range(last, previous.end_ns, previous.end_ns + (last.end_ns - last.start_ns), bad);
}

/// Steps n - 1, n and n + 1 come one after the other. Where the outer two do and n does not, n is damaged.
void mend_by_neighbours(std::vector<StepRange>& ranges, BadValues& bad) {
  std::vector<StepRange*> numbered;
  for (StepRange& range : ranges) {
    if (range.number != StepRange::unnumbered) numbered.push_back(&range);
  }
  sort_by(numbered, [](auto* own) { return own->number; });
  const auto repeats = [](auto* a, auto* b) { return a->number == b->number; };
  if (std::adjacent_find(numbered.begin(), numbered.end(), repeats) != numbered.end()) return;
  mend_ends(numbered, bad);
  for (size_t index = 0; index + 1 < numbered.size(); ++index) {
    StepRange& range = *numbered[index];
    const StepRange& next = *numbered[index + 1];
    if (next.number - 1 != range.number) continue;
    const StepRange* previous = index > 0 ? numbered[index - 1] : nullptr;
    const bool is_misplaced = previous != nullptr && previous->end_ns <= next.start_ns &&
                              (range.end_ns <= previous->start_ns || range.start_ns >= next.end_ns);
    const bool swallows_next = range.start_ns < next.start_ns && range.end_ns > next.end_ns;
    if (!is_misplaced && !swallows_next) continue;
    move_range(range, is_misplaced ? previous->end_ns : range.start_ns, next.start_ns, bad);
  }
}

}  // namespace

StepRanges::StepRanges(std::vector<StepRange> marked, BadValues& bad) {
  sort_items(marked, [](const StepRange& a, const StepRange& b) {
    return std::tie(a.start_ns, b.end_ns) < std::tie(b.start_ns, a.end_ns);
  });
  mend_by_neighbours(marked, bad);
  sort_by(marked, &StepRange::start_ns);
  std::set<int64_t> numbers;
  int64_t count = 0;
  for (StepRange& range : marked) {
    StepRange* last = ranges_.empty() ? nullptr : &ranges_.back();
    // Such as an optimiser's step within the job's.
    if (last != nullptr && range.start_ns < last->end_ns && range.end_ns <= last->end_ns) continue;
    if (range.number == StepRange::unnumbered) range.number = count++;
    if (last != nullptr && last->number == range.number) {
      last->end_ns = range.end_ns;
    } else {
      ranges_.push_back(range);
      numbers.insert(range.number);
    }
  }
  // Numbers that start again, as in each epoch, do not tell steps apart.
  if (numbers.size() == ranges_.size()) return;
  for (StepRange& range : ranges_) range.number = &range - ranges_.data();
}

void StepRanges::renumber(int64_t earlier_count, const ReplicaPlace& replica) {
  for (StepRange& range : ranges_) range.number = replica.step_for(earlier_count + range.number);
}

StepRanges::Index StepRanges::last_started_by(int64_t time_ns) const {
  const auto after = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](const StepRange& range) { return range.start_ns <= time_ns; });
  return static_cast<Index>(after - ranges_.begin()) - 1;
}

StepRanges::Index StepRanges::containing(int64_t time_ns) const {
  const Index index = last_started_by(time_ns);
  return index != none && time_ns <= (*this)[index].end_ns ? index : none;
}

StepRanges::Index StepRanges::following_gap(int64_t time_ns) const {
  const Index index = last_started_by(time_ns);
  return index != none && index + 1 < size() && (*this)[index + 1].follows((*this)[index]) ? index + 1 : none;
}

std::string StepRanges::name_of(Index index) const {
  if (index == none) return std::string(empty() ? unmarked_step_name : outside_steps_name);
  return fmt::format("{}{}", unmarked_step_name, (*this)[index].number);
}

}  // namespace rankfold
