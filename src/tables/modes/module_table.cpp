#include "tables/modes/module_table.hpp"

#include <numeric>

#include "model/span_tree.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold::modes {
namespace {

/// Every call of a module, forward or backward, with its place in the model.
class ModuleCalls {
 public:
  struct Place {
    std::optional<uint32_t> parent;
    Symbol name = no_symbol;
    bool is_backward = false;

    bool operator<(const Place& other) const {
      return std::tie(parent, name, is_backward) < std::tie(other.parent, other.name, other.is_backward);
    }
  };

  ModuleCalls(std::vector<Span> modules, std::vector<AutogradLink> links)
      : spans(std::move(modules)), place_of(spans.size()) {
    const SpanTree forward(spans);
    for (const size_t call : forward.outermost_first()) {
      const auto parent = forward.parent_of(call);
      place_of[call] =
          number_of({parent ? std::optional(place_of[*parent]) : std::nullopt, spans[call].name});
    }
    sort_by(links, &Span::start_ns);
    std::optional<size_t> last;
    for (const AutogradLink& link : links) {
      const auto call = forward.innermost_in_process(link.forward);
      if (call && call == last && link.track.id == spans.back().track.id) {
        spans.back().end_ns = std::max(spans.back().end_ns, link.end_ns);
      } else if (call) {
        const Place place = places[place_of[*call]];
        spans.push_back(link);
        place_of.push_back(number_of({place.parent, place.name, true}));
      }
      last = call;
    }
  }

  [[nodiscard]] std::string path_above(uint32_t place, const Symbols& symbols) const {
    std::vector<std::string> names;
    for (auto above = places[place].parent; above; above = places[*above].parent)
      names.emplace_back(symbols[places[*above].name].value_or(""));
    std::reverse(names.begin(), names.end());
    return join(names, "/");
  }

  std::vector<Span> spans;
  std::vector<uint32_t> place_of;  // By call.
  std::vector<Place> places;

 private:
  uint32_t number_of(const Place& place) {
    const auto [entry, is_new] = numbers_.try_emplace(place, places.size());
    if (is_new) places.push_back(place);
    return entry->second;
  }

  std::map<Place, uint32_t> numbers_;
};

/// One call of an operator.
struct OperatorCall {
  std::span<const uint32_t> tasks;  // By start.
  size_t module_call = 0;
  size_t position = 0;  // Within that.
};

Symbol listed_name(const Task& task) {
  return task.category == Category::communication ? task.type : task.name;
}

/// Those within a module, by start. They point into `order`.
std::vector<OperatorCall> operator_calls(const std::vector<Task>& tasks, const SpanTree& modules,
                                         std::vector<uint32_t>& order) {
  const auto origin_of = [&](uint32_t task) {
    const Span& origin = tasks[task].origin;
    return std::tie(origin.start_ns, origin.end_ns, origin.track.id, origin.name);
  };
  order.resize(tasks.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](uint32_t task) { return tasks[task].origin.end_ns == 0; });
  sort_items(order, [&](uint32_t a, uint32_t b) {
    return origin_of(a) != origin_of(b) ? origin_of(a) < origin_of(b) : tasks[a].start_ns < tasks[b].start_ns;
  });
  std::vector<OperatorCall> calls;
  for (auto first = order.cbegin(), end = first; first != order.cend(); first = end) {
    end = std::find_if(first, order.cend(),
                       [&](uint32_t task) { return origin_of(task) != origin_of(*first); });
    if (const auto module = modules.innermost_in_process(tasks[*first].origin))
      calls.push_back({{first, end}, *module});
  }
  return calls;
}

/// `keys` are each row's place and signature.
void add_suffixes(std::vector<ModuleRow>& rows, const std::vector<std::pair<uint32_t, size_t>>& keys) {
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    std::map<size_t, size_t> numbers;
    for (; end < rows.size() && keys[end].first == keys[first].first; ++end)
      numbers.try_emplace(keys[end].second, numbers.size());
    for (size_t row = first; row < end && numbers.size() > 1; ++row)
      rows[row].suffix = '_' + std::to_string(numbers[keys[row].second]);
  }
}

}  // namespace

std::vector<ModuleRow> module_rows(const std::vector<Task>& tasks, std::vector<Span> modules,
                                   std::vector<AutogradLink> links, const Symbols& symbols) {
  if (modules.empty()) return {};
  const ModuleCalls all(std::move(modules), std::move(links));
  std::vector<uint32_t> order;
  std::vector<OperatorCall> calls = operator_calls(tasks, SpanTree(all.spans), order);

  std::vector<std::vector<Symbol>> operators(all.spans.size());  // By module call.
  for (OperatorCall& call : calls) {
    call.position = operators[call.module_call].size();
    operators[call.module_call].push_back(tasks[call.tasks.front()].origin.name);
  }
  std::map<std::vector<Symbol>, size_t> signatures;
  std::vector<size_t> signature_of;
  signature_of.reserve(operators.size());
  for (std::vector<Symbol>& names : operators)
    signature_of.push_back(signatures.try_emplace(std::move(names), signatures.size()).first->second);

  std::vector<ModuleRow> rows;
  std::vector<std::pair<uint32_t, size_t>> keys;
  std::map<std::tuple<uint32_t, size_t, size_t, std::vector<Symbol>>, size_t> row_of;
  for (const OperatorCall& call : calls) {
    std::vector<Symbol> kernels;
    for (const uint32_t task : call.tasks) kernels.push_back(listed_name(tasks[task]));
    const uint32_t place = all.place_of[call.module_call];
    const auto [entry, is_new] =
        row_of.try_emplace({place, signature_of[call.module_call], call.position, kernels}, rows.size());
    if (is_new) {
      std::vector<std::string> names(kernels.size());
      std::transform(kernels.begin(), kernels.end(), names.begin(),
                     [&](Symbol name) { return symbols[name].value_or(""); });
      rows.push_back({all.path_above(place, symbols),
                      std::string(all.places[place].is_backward ? backward_prefix : "")
                          .append(symbols[all.places[place].name].value_or("")),
                      "", owned(symbols[tasks[call.tasks.front()].origin.name]), join(names, ", ")});
      keys.emplace_back(place, signature_of[call.module_call]);
    }
    ModuleRow& row = rows[entry->second];
    ++row.call_count;
    row.tasks.insert(row.tasks.end(), call.tasks.begin(), call.tasks.end());
    for (const uint32_t task : call.tasks)
      row.time_ns = std::min(row.time_ns + tasks[task].duration_ns(), INT64_MAX / 4);
  }
  add_suffixes(rows, keys);
  return rows;
}

}  // namespace rankfold::modes
