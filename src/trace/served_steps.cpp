#include "trace/served_steps.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {

bool ServedSteps::add(const Span& span) {
  const Meaning& meaning = remembered(meanings_, span.name, [&] {
    const std::string_view name = symbols_[span.name].value_or("");
    return Meaning{vocabulary::engine_range(name), vocabulary::awaits_requests(name)};
  });
  if (meaning.awaits_requests) waits_.push_back(span);
  if (!meaning.range) return false;
  // Tools that make SGLang's traces look like vLLM's put that one's range around its own.
  engine_ = std::max(engine_, meaning.range->engine);
  meaning.range->batch ? passes_.push_back({span, *meaning.range->batch}) : waits_.push_back(span);
  return true;
}

void ServedSteps::add_embedding(const Span& span, double row_count, double request_count, double length) {
  // The largest table is that of the tokens, and the others are of positions.
  if (!(row_count >= most_rows_ && request_count * length > 0) || !is_sound_span(span.start_ns, span.end_ns))
    return;
  if (std::exchange(most_rows_, row_count) < row_count) embeddings_.clear();
  const auto requests = static_cast<float>(request_count);
  embeddings_.push_back({span,
                         {.phase = length > 1 ? ServingPhase::prefill : ServingPhase::decode,
                          .requests = requests,
                          .tokens = static_cast<float>(request_count * length),
                          .decoded_requests = length > 1 ? 0 : requests}});
}

void ServedSteps::keep_outermost() {
  sort_items(passes_, [](const Pass& a, const Pass& b) {
    return std::tie(a.span.start_ns, b.span.end_ns) < std::tie(b.span.start_ns, a.span.end_ns);
  });
  passes_.erase(
      std::unique(passes_.begin(), passes_.end(),
                  [](const Pass& outer, const Pass& next) { return next.span.start_ns < outer.span.end_ns; }),
      passes_.end());
}

/// A model generates if it reads some prompts, and then one token for each. Marks must hold one pass each.
bool ServedSteps::take_embeddings(const std::vector<StepRange>& marked) {
  passes_ = std::exchange(embeddings_, {});
  keep_outermost();
  const auto begins_to_decode = [](const Pass& one, const Pass& next) {
    return one.batch.phase == ServingPhase::prefill && next.batch.phase == ServingPhase::decode &&
           one.batch.requests == next.batch.requests;
  };
  if (std::adjacent_find(passes_.begin(), passes_.end(), begins_to_decode) == passes_.end()) return false;
  if (marked.empty()) return true;
  BadValues reported_with_the_steps;
  const StepRanges ranges(marked, reported_with_the_steps);
  std::erase_if(passes_,
                [&](const Pass& pass) { return ranges.containing(pass.span.start_ns) == StepRanges::none; });
  for (size_t index = 0; index < passes_.size(); ++index) {
    if (ranges.containing(passes_[index].span.start_ns) != static_cast<StepRanges::Index>(index))
      return false;
  }
  return !passes_.empty();
}

/// A step that only prefills does not say who waits for it. The next that decodes does: all of its requests
/// but those that were prefilled meanwhile.
void ServedSteps::count_running_requests() {
  float running = 0;
  for (size_t index = passes_.size(); index-- > 0;) {
    ServedStep& batch = passes_[index].batch;
    if (batch.phase == ServingPhase::prefill) {
      running = batch.held_requests = std::max(0.0F, running - batch.requests);
    } else {
      running = is_known(batch.decoded_requests) ? batch.decoded_requests : batch.requests;
    }
  }
}

void ServedSteps::find_idling() {
  std::erase_if(waits_, [&](const Span& wait) { return wait.track.id != thread; });
  sort_by(waits_, [](auto& own) { return own.start_ns; });
  auto wait = waits_.begin();
  for (size_t index = 1; index < passes_.size(); ++index) {
    const Interval between{no_symbol, passes_[index - 1].span.end_ns, passes_[index].span.start_ns};
    int64_t waited_ns = 0;
    bool has_found_nothing = false;
    for (; wait != waits_.end() && wait->start_ns < between.end_ns; ++wait) {
      if (wait->start_ns < between.start_ns) continue;
      waited_ns += wait->duration_ns();
      has_found_nothing = has_found_nothing || wait->category == Category::annotation;
    }
    ServedStep& batch = passes_[index].batch;
    batch.follows_idling = (batch.phase == ServingPhase::prefill && batch.held_requests == 0) ||
                           has_found_nothing || 2 * waited_ns > between.duration_ns();
  }
}

void ServedSteps::settle(std::vector<StepRange>& marked, int64_t end_ns, bool is_training, bool has_device) {
  if (passes_.empty()) {
    engine_ = !is_training && take_embeddings(marked) ? Engine::generate : Engine::none;
    if (engine_ == Engine::none) passes_.clear();
    if (engine_ == Engine::none || !marked.empty()) return;
  }
  keep_outermost();
  thread = passes_.front().span.track.id;
  if (engine_ != Engine::generate) {
    count_running_requests();
    find_idling();
  }
  marked.clear();
  for (auto pass = passes_.begin(); pass != passes_.end(); ++pass) {
    const auto next = std::next(pass);
    // Without a device, the range is all that bounds a step.
    const int64_t until_ns = next == passes_.end()                       ? end_ns
                             : next->batch.follows_idling && !has_device ? 0
                                                                         : next->span.start_ns;
    marked.push_back({pass->span.start_ns, std::max(pass->span.end_ns, until_ns), StepRange::unnumbered,
                      pass->batch.follows_idling});
  }
}

void ServedSteps::add_work(const Work& work, StepRanges::Index step) {
  if (step < 0 || step >= std::ssize(passes_)) return;
  Pass& pass = passes_[step];
  pass.work_end_ns = std::max(pass.work_end_ns, work.end_ns);
  if (work.activity != Activity::compute || work.name == no_symbol) return;
  const auto member = remembered(
      kernels_, work.name, [&] { return vocabulary::varying_work_of(symbols_[work.name].value_or("")); });
  if (member != nullptr)
    pass.batch.work.*member += static_cast<float>(microseconds_of(work.end_ns - work.start_ns));
}

void ServedSteps::complete(Course& course, const StepRanges& ranges,
                           const std::vector<StepLaunches>& launches) {
  course.engine = engine_;
  for (StepRanges::Index step = 0; step < std::min<ptrdiff_t>(ranges.size(), std::ssize(passes_)); ++step) {
    ServedStep& batch = course.served.emplace_back(passes_[step].batch);
    batch.step = as_step_id(ranges[step].number);
    batch.is_in_graph = launches[step].has_graph;
    if (step > 0 && passes_[step - 1].work_end_ns != 0 && !batch.follows_idling)
      batch.gap_us = static_cast<float>(
          std::max(0.0, microseconds_of(ranges[step].start_ns - passes_[step - 1].work_end_ns)));
  }
}

}  // namespace rankfold
