#include "trace/unmarked_steps.hpp"

#include <algorithm>

#include "model/limits.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/declared_steps.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {
namespace {

/// Some frameworks number a kernel's calls, so that its name differs from step to step. Without an optimiser
/// to end each step, the numbers may be all that tells a model's layers apart.
void number_names(Sequence& sequence, const Symbols& symbols) {
  const bool drops_numbers = has_optimiser(sequence.work);
  std::map<std::string_view, uint32_t> stems;
  std::vector<std::optional<uint32_t>> by_name;
  for (Occurrence& each : sequence.work) {
    each.name = remembered(by_name, each.name, [&] {
      const std::string_view name = symbols[each.name].value_or("");
      const auto [stem, is_new] = stems.try_emplace(
          drops_numbers ? name.substr(0, name.find_last_not_of("0123456789") + 1) : name, stems.size());
      if (is_new) sequence.symbols.push_back(each.name);
      return stem->second;
    });
  }
}

Interval span_of_steps(const std::vector<StepBounds>& steps) {
  return {no_symbol, steps.front().start_ns, steps.back().end_ns};
}

/// Steps in a small part of a run would only be one of its phases, unless the rest is set-up, with few calls.
bool stand_for_the_run(const InferredSteps& steps, const Sequence& calls) {
  constexpr size_t most_set_up_calls = 256;
  return !steps.bounds.empty() &&
         (calls.work.size() - steps.work_count <= std::min(most_set_up_calls, steps.work_count) ||
          2 * span_of_steps(steps.bounds).duration_ns() >=
              calls.work.back().end_ns - calls.work.front().start_ns);
}

double mean_send_bytes(const Sequence& calls, const Interval& part) {
  double sum_bytes = 0;
  double count = 0;
  for (const Occurrence& call : calls.work) {
    if ((call.traits & Occurrence::sends) == 0 || call.start_ns < part.start_ns ||
        call.start_ns >= part.end_ns)
      continue;
    sum_bytes += call.size_bytes;
    ++count;
  }
  return quotient(sum_bytes, count);
}

void slice_by_marks(const Messages& messages, const StepRanges& marked, Course& course,
                    const Symbols& symbols) {
  if (!course.is_mpi_program) return;
  std::vector<StepBounds> steps;
  steps.reserve(marked.size());
  for (StepRanges::Index step = 0; step < marked.size(); ++step)
    steps.push_back({0, marked[step].start_ns, marked[step].end_ns});
  const Sequence calls = mpi_calls_in(messages, span_of_steps(steps), symbols);
  add_slices(course, calls, steps, steps.size(), symbols);
  course.rhythm = steps.size();
  course.message_bytes = mean_send_bytes(calls, span_of_steps(steps));
}

}  // namespace

void UnmarkedSteps::keep(Tracks& tracks, const Span& span) {
  if (!is_wanted_ || span.name == no_symbol) return;
  if (++count_ > limits::events_to_infer_steps) return give_up();
  const bool is_optimiser = remembered(
      is_optimiser_, span.name, [&] { return vocabulary::is_optimiser(symbols_[span.name].value_or("")); });
  tracks[{span.track.device, span.track.id}].push_back(
      {span.start_ns, span.end_ns, span.name, is_optimiser ? uint8_t{Occurrence::optimiser} : uint8_t{0}});
}

void UnmarkedSteps::note(const Span& span) {
  if (choice_.call.empty() || span.name == no_symbol) return;
  if (remembered(is_step_call_, span.name,
                 [&] { return lower_case(symbols_[span.name].value_or("")) == lower_case(choice_.call); }))
    step_calls_.push_back(span);
}

void UnmarkedSteps::give_up() {
  is_wanted_ = false;
  kernels_.clear();
  operators_.clear();
}

Sequence UnmarkedSteps::busiest_track(const Interval& part) {
  Tracks& tracks = kernels_.empty() ? operators_ : kernels_;
  const auto busiest = std::max_element(tracks.begin(), tracks.end(),
                                        [](auto& a, auto& b) { return a.second.size() < b.second.size(); });
  if (busiest == tracks.end()) return {};
  Sequence sequence{std::move(busiest->second)};
  std::erase_if(sequence.work, [&](const Occurrence& each) {
    return each.start_ns < part.start_ns || each.start_ns >= part.end_ns;
  });
  sort_by(sequence.work, [](auto& own) { return own.start_ns; });
  number_names(sequence, symbols_);
  return sequence;
}

std::vector<StepBounds> UnmarkedSteps::declared(const Interval& part, const Interval& main_part,
                                                const std::vector<StepBounds>& rounds) {
  if (choice_.count > 0) return counted_steps(choice_.count, main_part, rounds);
  std::erase_if(step_calls_, [&](const Interval& call) {
    return call.start_ns < part.start_ns || call.end_ns > part.end_ns;
  });
  sort_items(step_calls_, [](auto& a, auto& b) {
    return std::tie(a.start_ns, b.end_ns) < std::tie(b.start_ns, a.end_ns);
  });
  // One call may be several messages.
  step_calls_.erase(std::unique(step_calls_.begin(), step_calls_.end(),
                                [](auto& a, auto& b) { return a.start_ns == b.start_ns; }),
                    step_calls_.end());
  return steps_ending_with(step_calls_, choice_.calls_in_a_step, part.start_ns);
}

std::vector<StepBounds> UnmarkedSteps::divide(const Messages& messages, const StepRanges& marked,
                                              int32_t world_size, Course& course) {
  if (!marked.empty()) {
    slice_by_marks(messages, marked, course, symbols_);
    return {};
  }
  const size_t most_steps = std::max<size_t>(8, limits::inferred_rank_steps / std::max(1, world_size));
  const auto after_start_ns = [&](double time_s) {
    return 1e9 * time_s < static_cast<double>(course.end_ns - course.start_ns)
               ? course.start_ns + std::llround(1e9 * time_s)
               : course.end_ns;
  };
  const Interval part{no_symbol, after_start_ns(choice_.from_s), after_start_ns(choice_.to_s) + 1};
  Sequence sequence =
      is_wanted_ || course.is_mpi_program ? mpi_calls_in(messages, part, symbols_) : Sequence();
  InferredSteps rounds = infer_steps(sequence.work, Repetition::of_exchanges, most_steps);
  if (!stand_for_the_run(rounds, sequence)) rounds = {};
  if (course.is_mpi_program && !sequence.work.empty())
    add_slices(course, sequence, rounds.bounds, most_steps, symbols_);
  course.rhythm = rounds.rhythm;
  if (rounds.bounds.empty() && !(course.is_mpi_program && !sequence.work.empty())) {
    sequence = busiest_track(part);
    rounds = infer_steps(sequence.work, Repetition::of_a_model, most_steps);
  }
  give_up();

  Interval main_part = part;
  if (!rounds.bounds.empty()) {
    main_part = span_of_steps(rounds.bounds);
  } else if (!sequence.work.empty() && !choice_.has_window()) {
    main_part = {no_symbol, sequence.work.front().start_ns, sequence.work.back().end_ns};
  }
  course.message_bytes = mean_send_bytes(sequence, main_part);
  if (std::vector<StepBounds> steps = declared(part, main_part, rounds.bounds); !steps.empty()) {
    course.source = StepSource::declared;
    return steps;
  }
  if (choice_.infers && !rounds.bounds.empty()) {
    course.source = StepSource::inferred;
    course.unit = sequence.unit_of(rounds.bounds, symbols_);
    return std::move(rounds.bounds);
  }
  if (rounds.bounds.empty() && !choice_.has_window()) return {};
  return {{unmarked_step, main_part.start_ns, main_part.end_ns}};
}

}  // namespace rankfold
