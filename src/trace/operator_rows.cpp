#include "trace/operator_rows.hpp"

#include <unordered_map>

#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {

OperatorRows::Meaning OperatorRows::meaning_of(const Span& span) {
  const size_t kind = span.category == Category::frame ? 0 : span.category == Category::annotation ? 1 : 2;
  return remembered(meanings_.at(kind), span.name, [&] {
    const std::string_view name = request_.symbols[span.name].value_or("");
    if (const Text module = vocabulary::module_named(name))
      return Meaning{Role::module, request_.symbols.intern(module)};
    return Meaning{span.category == Category::frame       ? Role::none
                   : span.category == Category::operation ? Role::operation
                                                          : Role::range};
  });
}

void OperatorRows::add_host(const Span& span) {
  if (span.category == Category::launch) return calls_.push_back({span});
  const auto [role, module] = meaning_of(span);
  if (role == Role::none) return;
  if (role == Role::module) return modules_.push_back({span, Category::frame, module, span.track});
  // Nsight Systems has operators only as ranges.
  const bool is_numbered = span.correlation >= 0;
  if (role == Role::range && !is_numbered) ranges_.push_back(span);
  if (role == Role::operation || is_numbered ||
      vocabulary::is_operator_name(request_.symbols[span.name].value_or("")))
    operators_.push_back({span, Category::operation, span.name, span.track, span.correlation});
}

void OperatorRows::start(const StepRanges& ranges, int64_t origin_ns, std::optional<uint32_t> main_thread) {
  origin_ns_ = origin_ns;
  main_thread_ = main_thread;
  std::vector<Symbol> step_names;
  for (StepRanges::Index step = StepRanges::none; step < ranges.size(); ++step)
    step_names.push_back(request_.symbols.intern(ranges.name_of(step)));
  const auto place = [&](auto& spans) {
    for (Span& span : spans) {
      span.step = step_names[ranges.containing(span.start_ns) + 1];
      span.start_ns += origin_ns;
      span.end_ns += origin_ns;
    }
    sort_by(spans, &Span::start_ns);
  };
  place(calls_);
  place(operators_);
  place(ranges_);
  place(modules_);
  trees_ = {SpanTree(calls_), SpanTree(operators_), SpanTree(ranges_)};
  for (const Span& range : ranges_) {
    const std::string_view name = request_.symbols[range.name].value_or("");
    marks_.push_back({range, range.name, true, range.track.id});
    marks_.back().is_librarys = vocabulary::is_operator_name(name) ||
                                name.find("._") != std::string_view::npos ||
                                vocabulary::is_gradient_function(name);
  }
}

void OperatorRows::add_task(const Span& span, const Span& origin) {
  Symbols& symbols = request_.symbols;
  Task task{{span, symbols.intern(vocabulary::kernel_type(symbols[span.name].value_or(""))),
             symbols.intern(span.category == Category::communication ? "COMMUNICATION"
                            : span.track.is_host()                   ? "CPU"
                                                                     : "GPU")},
            origin};
  if (!span.track.is_host()) task.details.stream = span.track.id;
  tasks_.add(task);
}

static void widen_to(Mark& mark, int64_t start_ns, int64_t end_ns) {
  mark.device_start_ns = mark.device_end_ns == 0 ? start_ns : std::min(mark.device_start_ns, start_ns);
  mark.device_end_ns = std::max(mark.device_end_ns, end_ns);
}

/// The main thread's ranges also hold what others launch meanwhile, as autograd's thread does.
void OperatorRows::extend_marks(const Work& work, const Span& span, int64_t launched_ns) {
  for (const uint32_t thread : {work.thread, main_thread_.value_or(work.thread)}) {
    if (const auto range = trees_ ? trees_->ranges.innermost(thread, launched_ns, launched_ns) : std::nullopt)
      widen_to(marks_[*range], span.start_ns, span.end_ns);
  }
}

void OperatorRows::add_work(const Work& work, const Span& span) {
  if (!trees_) return;
  const int64_t launched_ns = origin_ns_ + work.launched_ns;
  const auto call = work.launched_ns == 0
                        ? std::nullopt
                        : trees_->calls.innermost(work.thread, launched_ns - 1, launched_ns);
  Span launch = call ? calls_[*call] : Span();
  if (call) extend_marks(work, span, launch.start_ns);
  if (request_.streams.has(Stream::dispatches)) {
    const Symbol engine = request_.symbols.intern(span.category == Category::copy ? "copy" : "kernel");
    dispatches_.push_back({span, engine, launch.start_ns, launch.end_ns, launch.start_ns,
                           span.category != Category::copy, true});
  }
  if (span.category == Category::copy || !request_.streams.has(Stream::tasks)) return;
  const auto origin =
      call ? trees_->operators.innermost(work.thread, launch.start_ns, launch.start_ns) : std::nullopt;
  launch.name = no_symbol;
  add_task(span, origin ? operators_[*origin] : launch);
}

void OperatorRows::deliver_marks() {
  const std::vector<size_t> order = trees_ ? trees_->ranges.outermost_first() : std::vector<size_t>();
  for (auto index = order.rbegin(); trees_ && index != order.rend(); ++index) {
    const Mark& inner = marks_[*index];
    if (const auto parent = trees_->ranges.parent_of(*index); parent && inner.device_end_ns != 0)
      widen_to(marks_[*parent], inner.device_start_ns, inner.device_end_ns);
  }
  deliver(Stream::marks, marks_);
}

/// Operators that make no gradient repeat the number of the next one that does, so the last with it counts.
void OperatorRows::deliver_links() {
  std::unordered_map<int64_t, const Span*> forward;
  Batcher<AutogradLink> links(request_.sink);
  for (const Span& span : operators_) {
    if (span.correlation < 0) continue;
    if (!vocabulary::is_backward_operator(request_.symbols[span.name].value_or(""))) {
      forward[span.correlation] = &span;
    } else if (const auto found = forward.find(span.correlation); found != forward.end()) {
      links.add({span, *found->second});
    }
  }
  links.flush();
}

/// Without a device the operators are the work. Autograd's own only wrap them, but a function of the user's,
/// which has no namespace, is work too if it spends most of its time outside other operators.
void OperatorRows::deliver_host_tasks() {
  if (!trees_) return;
  std::vector<int64_t> inner_ns(operators_.size());
  for (size_t index = 0; index < operators_.size(); ++index) {
    if (const auto parent = trees_->operators.parent_of(index))
      inner_ns[*parent] += operators_[index].duration_ns();
  }
  std::map<uint32_t, int64_t> busy_until_ns;
  for (const size_t index : trees_->operators.outermost_first()) {
    const Span& span = operators_[index];
    const std::string_view name = request_.symbols[span.name].value_or("");
    // PyTorch numbers its own gradients' functions, as in AddmmBackward0.
    const bool is_users_function =
        span.correlation >= 0 && !name.empty() && !all_digits(name.substr(name.size() - 1));
    const bool is_work = vocabulary::is_operator_name(name)
                             ? name.find("autograd::") == std::string_view::npos
                             : is_users_function && 2 * inner_ns[index] < span.duration_ns();
    if (!is_work || span.start_ns < busy_until_ns[span.track.id]) continue;
    busy_until_ns[span.track.id] = span.end_ns;
    add_task({span, Category::kernel, span.name, span.track}, span);
  }
}

template <class Row>
void OperatorRows::deliver(Stream stream, const std::vector<Row>& rows) {
  if (request_.streams.has(stream) && !rows.empty()) request_.sink.consume(stream, std::span(rows));
}

void OperatorRows::finish(bool has_devices) {
  if (!has_devices && request_.streams.has(Stream::tasks)) deliver_host_tasks();
  tasks_.flush();
  deliver(Stream::runtime_calls, calls_);
  deliver(Stream::dispatches, dispatches_);
  deliver_marks();
  if (modules_.empty()) {
    std::copy_if(ranges_.begin(), ranges_.end(), std::back_inserter(modules_), [&](const Span& range) {
      return !vocabulary::is_operator_name(request_.symbols[range.name].value_or(""));
    });
  }
  deliver(Stream::modules, modules_);
  if (request_.streams.has(Stream::autograd_links)) deliver_links();
}

}  // namespace rankfold
