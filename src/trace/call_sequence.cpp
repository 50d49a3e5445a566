#include "trace/call_sequence.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "support/short_text.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

uint8_t call_traits_of(const Message& message, std::string_view name) {
  if (message.kind == MessageKind::wait) return Occurrence::waits;
  return (name.starts_with("MPI_I") || name.ends_with("_init") || name.starts_with("MPI_Start")
              ? Occurrence::posts
              : 0) |
         (sends(message.kind) ? Occurrence::sends : 0) | (receives(message.kind) ? Occurrence::receives : 0) |
         (is_point_to_point(message.kind) ? 0 : Occurrence::collective);
}

std::vector<int64_t> ends_of_collectives(const Sequence& calls, size_t most_count) {
  std::vector<int64_t> all_ns;
  for (const Occurrence& call : calls.work) {
    if (call.traits == Occurrence::collective) all_ns.push_back(call.end_ns);
  }
  std::vector<int64_t> ends_ns;
  const size_t stride = all_ns.size() / most_count + 1;
  for (size_t index = stride - 1; index < all_ns.size(); index += stride) ends_ns.push_back(all_ns[index]);
  if (ends_ns.empty() || ends_ns.back() < calls.work.back().end_ns)
    ends_ns.push_back(calls.work.back().end_ns);
  sort_items(ends_ns);
  return ends_ns;
}

}  // namespace

std::string Sequence::unit_of(const std::vector<StepBounds>& steps, const Symbols& names) const {
  constexpr size_t most_names = 32;
  if (has_optimiser(work)) return fmt::format("optimiser={}", steps.front().inferred_rounds);
  std::vector<double> counts(symbols.size());
  for (const Occurrence& each : work)
    counts[each.name] +=
        each.start_ns >= steps.front().start_ns && each.start_ns < steps.back().end_ns ? 1 : 0;
  std::map<std::string, double> by_word;
  for (size_t name = 0; name < counts.size(); ++name) {
    const std::string_view text = names[symbols[name]].value_or("");
    // Kernels' names are long and many, so they share a few short ones.
    if (counts[name] > 0)
      by_word[text.starts_with("MPI_") ? std::string(text)
                                       : fmt::format("k{}", short_text::hash(text) % most_names)] +=
          counts[name];
  }
  std::vector<std::string> words;
  words.reserve(by_word.size());
  for (const auto& [word, count] : by_word)
    words.push_back(fmt::format("{}={:.4g}", word, count / static_cast<double>(steps.size())));
  return join(words, " ");
}

Sequence mpi_calls_in(const Messages& messages, const Interval& part, const Symbols& symbols) {
  Sequence calls;
  std::vector<uint8_t> traits;  // By name.
  std::map<std::tuple<Symbol, Symbol, MessageKind>, uint32_t> names;
  for (const Message& message : messages) {
    const bool is_wait = message.kind == MessageKind::wait;
    if (message.waited_in == 0 || message.start_ns < part.start_ns || message.start_ns >= part.end_ns)
      continue;
    const std::string_view function = mpi_function_names.at(message.waited_in);
    if (is_wait && !message.completes_known_requests && function.starts_with("MPI_Test")) continue;
    const auto [name, is_new] =
        names.try_emplace({is_wait ? no_symbol : message.call,
                           is_point_to_point(message.kind) ? no_symbol : message.group, message.kind},
                          names.size());
    if (is_new) {
      calls.symbols.push_back(message.call);
      traits.push_back(call_traits_of(message, symbols[message.call].value_or("")));
    }
    const bool is_own = !receives(message.kind) && message.size_bytes < UINT32_MAX;
    calls.work.push_back(
        {message.start_ns, message.end_ns, name->second, traits[name->second],
         static_cast<uint32_t>(message.kind == MessageKind::send ? message.peer_position : 0),
         is_own ? static_cast<uint32_t>(std::max(0.0, message.size_bytes)) : 0});
  }
  sort_by(calls.work, &Occurrence::start_ns);
  size_t kept = 0;
  for (const Occurrence& call : calls.work) {
    if (kept > 0 && call.traits == Occurrence::waits && calls.work[kept - 1].name == call.name) {
      calls.work[kept - 1].end_ns = call.end_ns;
    } else {
      calls.work[kept++] = call;
    }
  }
  calls.work.resize(kept);
  return calls;
}

void add_slices(Course& course, const Sequence& calls, const std::vector<StepBounds>& steps,
                size_t most_slices, const Symbols& names) {
  constexpr size_t most_kinds = 64;
  std::vector<int64_t> ends_ns =
      steps.empty() ? ends_of_collectives(calls, most_slices) : std::vector<int64_t>();
  for (const StepBounds& step : steps) ends_ns.push_back(step.end_ns);
  std::map<std::set<Symbol>, uint32_t> kinds;
  auto call = std::partition_point(calls.work.begin(), calls.work.end(), [&](auto& each) {
    return !steps.empty() && each.start_ns < steps.front().start_ns;
  });
  for (const int64_t end_ns : ends_ns) {
    std::set<Symbol> own;
    for (; call != calls.work.end() && call->start_ns < end_ns; ++call) {
      if (call->traits != Occurrence::waits) own.insert(calls.symbols[call->name]);
    }
    if (kinds.size() >= most_kinds && !kinds.contains(own)) own.clear();
    const auto [kind, is_new] = kinds.try_emplace(own, kinds.size());
    course.slices.push_back({end_ns, kind->second});
    if (!is_new) continue;
    std::set<std::string> words;
    for (const Symbol symbol : own) words.emplace(names[symbol].value_or(""));
    course.kinds.push_back(join({words.begin(), words.end()}, ", "));
  }
}

}  // namespace rankfold
