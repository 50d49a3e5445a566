#include "tables/modes/lateness.hpp"

#include <fmt/format.h>

#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::modes {
namespace {

constexpr size_t most_compared_events = 50'000;  // Of each list, before each operation.

class LeadUpReader final : public TypedSink<LeadUpReader> {
 public:
  static constexpr StreamSet streams{Stream::dispatches, Stream::runtime_calls, Stream::host_spans,
                                     Stream::work_spans};

  explicit LeadUpReader(Symbols& symbols) : symbols_(symbols) {}

  void add(std::span<const Dispatch> batch) {
    std::copy_if(batch.begin(), batch.end(), std::back_inserter(launches_),
                 [](const Dispatch& task) { return task.is_launch && task.framework_end_ns != 0; });
  }
  void add(std::span<const RuntimeCall> batch) {
    for (const RuntimeCall& call : batch) {
      const Symbol name =
          call.layer == no_symbol
              ? call.name
              : symbols_.intern(fmt::format("{}@{}", text_of(call.layer), text_of(call.name)));
      keep(LeadUp::calls, call, name);
    }
  }
  void add(std::span<const Span> batch) {
    for (const Span& span : batch) {
      if (!span.track.is_host()) {
        keep(LeadUp::device, span, span.name);
      } else if (span.category == Category::operation &&
                 text_of(span.name).find("::") != std::string_view::npos) {
        keep(LeadUp::operators, span, span.name);
      } else if (span.category == Category::operation || span.category == Category::annotation ||
                 span.category == Category::kernel) {
        keep(LeadUp::ranges, span, span.name);
      }
    }
  }
  void discard(Stream stream) override {
    if (stream == Stream::dispatches) return launches_.clear();
    if (stream == Stream::host_spans) lists_[LeadUp::ranges].clear();
    lists_
        .at(stream == Stream::work_spans   ? LeadUp::device
            : stream == Stream::host_spans ? LeadUp::operators
                                           : LeadUp::calls)
        .clear();
  }

  void sort() {
    for (auto& list : lists_) sort_by(list, [](auto& own) { return -own.start_ns; });
  }

  [[nodiscard]] LeadUp before(const LeadUpQuestion& question) const {
    constexpr int64_t least_queued_ns = 100'000;
    LeadUp found;
    for (const Dispatch& task : launches_) {
      if (task.start_ns < question.others_start_ns || task.end_ns > question.end_ns) continue;
      ++found.launch_count;
      found.queued_count +=
          (task.start_ns - task.runtime_end_ns) - (task.runtime_start_ns - task.framework_end_ns) >
                  least_queued_ns
              ? 1
              : 0;
    }
    found.records_launches = !launches_.empty();
    std::map<Symbol, uint32_t> indexes;
    for (size_t list = 0; list < lists_.size(); ++list) {
      for (LeadUp::Event event : lists_.at(list)) {
        if (found.lists[list].size() == most_compared_events) break;
        if (event.start_ns + event.duration_ns > question.start_ns) continue;
        const auto [index, is_new] = indexes.try_emplace(event.name, found.names.size());
        if (is_new) found.names.emplace_back(text_of(event.name));
        event.name = index->second;
        found.lists[list].push_back(event);
      }
    }
    return found;
  }

 private:
  [[nodiscard]] std::string_view text_of(Symbol name) const { return symbols_[name].value_or(""); }
  void keep(LeadUp::List list, const Span& span, Symbol name) {
    lists_.at(list).push_back({span.start_ns, span.duration_ns(), name});
  }

  Symbols& symbols_;
  std::vector<Dispatch> launches_;
  std::array<std::vector<LeadUp::Event>, LeadUp::list_count> lists_;  // Their names are symbols.
};

/// Walks back from the operation until the two ranks were level. Nothing if they never were.
std::optional<Lateness::Worst> compare_lists(const LeadUp& slow, const LeadUp& fast, LeadUp::List list,
                                             int64_t shift_ns, int64_t level_ns, int64_t shortest_ns) {
  std::map<std::string_view, std::vector<size_t>> places;  // In the fast list, by name.
  for (size_t place = 0; place < fast.lists[list].size(); ++place)
    places[fast.names[fast.lists[list][place].name]].push_back(place);
  Lateness::Worst worst;
  size_t next = 0;
  for (const LeadUp::Event& own : slow.lists[list]) {
    if (own.duration_ns < shortest_ns) continue;
    const std::string& name = slow.names[own.name];
    const std::vector<size_t>& namesakes = places[name];
    const auto place = std::lower_bound(namesakes.begin(), namesakes.end(), next);
    if (place == namesakes.end()) continue;
    const LeadUp::Event& twin = fast.lists[list][*place];
    next = *place + 1;
    const int64_t late_ns = own.start_ns - twin.start_ns + shift_ns;
    const double longer_us = static_cast<double>(own.duration_ns - twin.duration_ns) / 1e3;
    if (longer_us > known_or(worst.longer_us, 0))
      std::tie(worst.longer, worst.longer_us) = std::pair(name, longer_us);
    if (const double later_us = static_cast<double>(late_ns) / 1e3; !(later_us <= worst.later_us))
      std::tie(worst.later, worst.later_us) = std::pair(name, later_us);
    if (late_ns < level_ns) return worst;
  }
  return std::nullopt;
}

/// The latest one that is this long, if the fast rank has none like it.
Text range_of_its_own(const LeadUp& slow, const LeadUp& fast, int64_t least_ns) {
  const auto is_long = [&](const LeadUp::Event& range) { return range.duration_ns > least_ns; };
  const std::vector<LeadUp::Event>& ranges = slow.lists[LeadUp::ranges];
  const auto own = std::find_if(ranges.begin(), ranges.end(), is_long);
  if (own == ranges.end()) return std::nullopt;
  const std::vector<LeadUp::Event>& theirs = fast.lists[LeadUp::ranges];
  const bool is_shared = std::any_of(theirs.begin(), theirs.end(), [&](const LeadUp::Event& range) {
    return is_long(range) && fast.names[range.name] == slow.names[own->name];
  });
  return is_shared ? Text() : slow.names[own->name];
}

/// The words are msprof-analyze's, since scripts match them.
std::string in_words(std::string_view level, const Lateness::Worst& worst) {
  const std::string later =
      fmt::format("max start-time-diff op {}, diff {} us.", worst.later.value_or(""), worst.later_us);
  return worst.longer
             ? fmt::format("{}: max duration-diff op {}, diff {} us, {}", level, *worst.longer,
                           worst.longer_us, later)
             : fmt::format("{}: no op took longer, so the time was lost in the gap before the operation; {}",
                           level, later);
}

}  // namespace

std::vector<LeadUp> read_lead_ups(const DeferredRead& read, const std::vector<LeadUpQuestion>& questions) {
  Symbols symbols;
  LeadUpReader reader(symbols);
  OnlyStreams wanted(LeadUpReader::streams, reader);
  Issues reported_when_first_read;
  if (read) read(LeadUpReader::streams, symbols, wanted, reported_when_first_read);
  reader.sort();
  std::vector<LeadUp> found;
  found.reserve(questions.size());
  for (const LeadUpQuestion& question : questions) found.push_back(reader.before(question));
  return found;
}

Lateness explain_lateness(const LeadUp& slow, const LeadUp& fast, int64_t shift_ns, int64_t late_ns) {
  const auto compare = [&](LeadUp::List list) {
    constexpr int64_t level_ns = 1'000'000;
    // A short range on another thread may be level while the long one is under way.
    const int64_t shortest_ns = list == LeadUp::ranges ? late_ns / 2 : 0;
    const auto worst = compare_lists(slow, fast, list, shift_ns, level_ns, shortest_ns);
    // Hosts may never be that level, since they leave a collective at different times.
    return worst ? worst : compare_lists(slow, fast, list, shift_ns, late_ns / 4, shortest_ns);
  };
  const auto not_aligned = [](std::string_view side) {
    return Lateness{
        fmt::format("[{}-bound] Tasks are not aligned between slow and fast NPU from the beginning", side)};
  };
  const auto by_device = [&] {
    const auto kernels = compare(LeadUp::device);
    return kernels ? Lateness{"[Device-bound]" + in_words("Device", *kernels), *kernels}
                   : not_aligned("Device");
  };
  if (slow.records_launches && slow.launch_count == 0)
    return {"[Failed] Insufficient data for analyzing slow NPU bottleneck"};
  if (2 * slow.queued_count > slow.launch_count) return by_device();

  // Time that is lost between operators, as to a data loader, shows only in the range around it.
  auto work = compare(LeadUp::operators);
  const double least_us = std::max(microseconds_of(late_ns) / 2, work ? 2 * known_or(work->longer_us, 0) : 0);
  if (const auto range = compare(LeadUp::ranges); range && range->longer_us > least_us) {
    work = range;
  } else if (!slow.records_launches && !slow.lists[LeadUp::device].empty()) {
    return by_device();
  } else if (slow.lists[LeadUp::operators].empty()) {
    const Text own = range_of_its_own(slow, fast, late_ns / 2);
    return {fmt::format("[Host-bound] The slow rank came {} us later, {}", microseconds_of(late_ns),
                        own ? fmt::format("after {}", *own) : "and recorded no operator in that time"),
            {owned(own)}};
  }
  if (!work) return not_aligned("Host");
  const auto calls = compare(LeadUp::calls);
  return {"[Host-bound] " + in_words("PyTorch", *work) + (calls ? " | " + in_words("CANN", *calls) : ""),
          *work, calls.value_or(Lateness::Worst())};
}

}  // namespace rankfold::modes
