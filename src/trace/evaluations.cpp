#include "trace/evaluations.hpp"

#include <algorithm>

#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {

Evaluations::Sign Evaluations::sign_of(Category category, std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (category != Category::frame && vocabulary::is_optimiser(name)) return Sign::optimiser;
  if (category == Category::kernel) return Sign::none;
  if (name.starts_with("autograd::engine::") || vocabulary::is_gradient_function(name)) return Sign::backward;
  if (name.starts_with("enumerate(Data")) return Sign::batch;
  if (name.starts_with("aten::"))
    return name.ends_with("mm") || has("linear") || has("convolution") ? Sign::forward : Sign::none;
  const std::string function = lower_case(name.substr(name.rfind('/') + 1));
  return function.find("evaluat") != std::string::npos || function.find("validat") != std::string::npos
             ? Sign::named
             : Sign::none;
}

void Evaluations::add(const Span& span) {
  const auto note = [&](std::vector<int64_t>& times_ns) {
    constexpr int64_t least_apart_ns = 1'000'000;
    if (times_ns.empty() || std::abs(span.start_ns - times_ns.back()) > least_apart_ns)
      times_ns.push_back(span.start_ns);
  };
  const Sign sign =
      remembered(signs_, span.name, [&] { return sign_of(span.category, symbols_[span.name].value_or("")); });
  if (sign == Sign::none) return;
  is_training = is_training || sign >= Sign::backward;
  if (sign == Sign::batch) batches_ns_.push_back(span.start_ns);
  if (sign == Sign::named) named_.push_back(span);
  if (sign == Sign::forward) note(forward_ns_);
  if (sign == Sign::backward) note(backward_ns_);
}

std::map<StepId, int64_t> Evaluations::by_step(const StepRanges& steps) {
  if (backward_ns_.empty()) return {};
  for (std::vector<int64_t>* times_ns : {&batches_ns_, &forward_ns_, &backward_ns_}) sort_items(*times_ns);
  std::vector<Interval> stretches = named_;
  for (size_t index = 1; index < batches_ns_.size(); ++index)
    stretches.push_back({no_symbol, batches_ns_[index - 1], batches_ns_[index]});
  sort_by(stretches, [](auto& own) { return own.start_ns; });
  std::map<StepId, int64_t> times_ns;
  int64_t counted_until_ns = 0;
  for (const Interval& stretch : stretches) {
    const auto holds = [&](const std::vector<int64_t>& all_ns) {
      const auto next = std::lower_bound(all_ns.begin(), all_ns.end(), stretch.start_ns);
      return next != all_ns.end() && *next < stretch.end_ns;
    };
    const StepRanges::Index step = steps.containing(stretch.start_ns);
    if (step == StepRanges::none || !holds(forward_ns_) || holds(backward_ns_)) continue;
    const int64_t end_ns =
        std::clamp(stretch.end_ns, counted_until_ns, std::max(counted_until_ns, steps[step].end_ns));
    times_ns[as_step_id(steps[step].number)] += end_ns - std::max(stretch.start_ns, counted_until_ns);
    counted_until_ns = end_ns;
  }
  return 2 * std::ssize(times_ns) > steps.size() ? std::map<StepId, int64_t>() : times_ns;
}

}  // namespace rankfold
