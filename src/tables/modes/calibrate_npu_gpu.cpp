#include <mutex>
#include <set>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/similarity.hpp"
#include "support/sorting.hpp"
#include "tables/modes/module_table.hpp"

namespace rankfold {
namespace modes {
namespace {

/// One module's operators on one side, by falling time.
struct ModuleTotal {
  std::vector<ModuleRow> operators;
  int64_t time_ns = 0;
};

struct ModelSide {
  std::map<std::string, ModuleTotal> modules;  // By full path.
  double time_ns = 0;
};

ModelSide summed(std::vector<ModuleRow> rows, bool is_baseline) {
  ModelSide side;
  std::map<std::tuple<std::string, std::string, OwnedText>, std::pair<size_t, std::set<std::string>>> seen;
  for (ModuleRow& row : rows) {
    if (is_baseline) row.suffix.clear();
    const std::string path = row.parents.empty() ? row.module : row.parents + '/' + row.module;
    ModuleTotal& module = side.modules[path];
    module.time_ns += row.time_ns;
    side.time_ns += static_cast<double>(row.time_ns);
    const auto [entry, is_new] =
        seen.try_emplace({path, row.suffix, row.operation}, module.operators.size(), std::set{row.kernels});
    if (is_new) {
      module.operators.push_back(std::move(row));
      continue;
    }
    ModuleRow& sum = module.operators[entry->second.first];
    sum.time_ns += row.time_ns;
    sum.call_count += row.call_count;
    if (entry->second.second.insert(row.kernels).second) sum.kernels += ", " + row.kernels;
  }
  for (auto& [path, module] : side.modules) {
    sort_items(module.operators, [](const ModuleRow& a, const ModuleRow& b) {
      return std::tie(a.suffix, b.time_ns) < std::tie(b.suffix, a.time_ns);
    });
  }
  return side;
}

std::string without_vendor(std::string path) {
  constexpr std::string_view vendor = "Ascend";
  for (size_t place = path.find(vendor); place != std::string::npos; place = path.find(vendor, place))
    path.erase(place, vendor.size());
  return path;
}

struct ModuleMatch {
  std::string baseline_path;
  const char* kind;
};

/// By the input's path. Each module matches once: equal paths first, then the most similar of one direction.
std::map<std::string, ModuleMatch> match_modules(const ModelSide& own, const ModelSide& baseline,
                                                 double threshold, BadValues& bad) {
  constexpr size_t most_pairs = 250'000;
  constexpr size_t most_compared_bytes = 256;
  std::map<std::string, ModuleMatch> matches;
  std::set<std::string> open;
  for (const auto& [path, module] : baseline.modules) open.insert(path);
  std::vector<std::string> unmatched;
  for (const auto& [path, module] : own.modules) {
    const std::string plain = open.contains(path) ? path : without_vendor(path);
    if (open.erase(plain) > 0) {
      matches[path] = {plain, "rule"};
    } else {
      unmatched.push_back(path);
    }
  }
  if (unmatched.size() * open.size() > most_pairs) {
    bad.add("the number of unmatched pairs", std::to_string(unmatched.size() * open.size()),
            "over 250,000, so only equal paths are matched");
    return matches;
  }
  const auto is_backward = [](const std::string& path) {
    return path.find(backward_prefix) != std::string::npos;
  };
  const auto tail_of = [&](std::string_view path) {
    return path.substr(path.size() - std::min(path.size(), most_compared_bytes));
  };
  std::multimap<double, std::pair<std::string, std::string>, std::greater<>> candidates;
  for (const std::string& path : unmatched) {
    const std::string plain = without_vendor(path);
    for (const std::string& other : open) {
      const double likeness = is_backward(path) == is_backward(other)
                                  ? similarity(tail_of(plain), tail_of(other), threshold)
                                  : -1;
      if (likeness >= threshold) candidates.insert({likeness, {path, other}});
    }
  }
  for (const auto& [likeness, pair] : candidates) {
    if (!matches.contains(pair.first) && open.erase(pair.second) > 0)
      matches[pair.first] = {pair.second, "fuzzy"};
  }
  return matches;
}

/// The input's module, its baseline's, or both.
void add_module_pair(std::array<const ModuleTotal*, 2> pair, std::array<double, 2> totals_ns, Value kind,
                     Rank rank, RowSink& rows) {
  const auto count_of = [](const ModuleTotal* module) {
    return module != nullptr ? module->operators.size() : 0;
  };
  const auto time_us = [](const ModuleTotal* module) {
    return module != nullptr ? static_cast<double>(module->time_ns) / 1e3 : unknown;
  };
  for (size_t line = 0; line < std::max(count_of(pair[0]), count_of(pair[1])); ++line) {
    std::vector<Value> cells(5);
    std::array<std::string, 2> names;
    cells[4] = kind;
    for (const size_t side : {0, 1}) {
      const size_t count = count_of(pair.at(side));
      const ModuleRow* row = count > 0 ? &pair.at(side)->operators[std::min(line, count - 1)] : nullptr;
      if (row != nullptr) {
        cells[2 - 2 * side] = row->parents;
        cells[3 - 2 * side] = names.at(side) = row->module + row->suffix;
      }
      if (row != nullptr && line < count) {
        const auto time_ns = static_cast<double>(row->time_ns);
        cells.insert(cells.end(), {row->operation, row->call_count, row->kernels, time_ns / 1e3,
                                   100 * quotient(time_ns, totals_ns.at(side)), row->mean_ns() / 1e3});
      }
      cells.resize(11 + 6 * side);
    }
    cells.insert(cells.end(), {time_us(pair[1]) > 0 ? time_us(pair[0]) / time_us(pair[1]) : unknown,
                               time_us(pair[0]) - time_us(pair[1]), rank});
    rows.add_row(cells);
  }
}

class Calibration final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] bool writes(const Table& table) const override {
    return &table != &schema::calibration_side || run_.options.keeps_intermediate_results;
  }

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Task, Span, AutogradLink>>(
        [this, rank](auto& tasks, auto& modules, auto& links) {
          const ModelSide own =
              summed(module_rows(tasks, std::move(modules), std::move(links), rank.symbols), false);
          if (!own.modules.empty()) write_comparison(rank, own, baseline_of(rank));
        });
  }

 private:
  ModelSide read_baseline(const DeferredRead& read, Issues& issues) const {
    ModelSide side;
    Symbols symbols;
    KeepingScan<Task, Span, AutogradLink> scan([&](auto& tasks, auto& modules, auto& links) {
      if (run_.options.step)
        std::erase_if(tasks, [&](const Task& task) {
          return step_number(symbols[task.step]).value_or(*run_.options.step) != run_.options.step;
        });
      side = summed(module_rows(tasks, std::move(modules), std::move(links), symbols), true);
    });
    OnlyStreams wanted(module_streams, scan);
    if (read) read(module_streams, symbols, wanted, issues);
    scan.finish();
    std::erase_if(issues, [](const Issue& issue) { return issue.severity == Severity::notice; });
    return side;
  }

  /// A baseline of one rank serves all.
  ModelSide baseline_of(const RankContext& rank) {
    Issues issues;
    ModelSide side;
    if (run_.baseline->size() == 1) {
      std::call_once(has_read_sole_,
                     [&] { sole_ = read_baseline(run_.baseline->begin()->second, sole_issues_); });
      std::tie(side, issues) = std::tie(sole_, sole_issues_);
    } else if (const auto found = run_.baseline->find(rank.rank); found != run_.baseline->end()) {
      side = read_baseline(found->second, issues);
    }
    for (Issue& issue : issues) std::tie(issue.rank, issue.is_of_modes) = std::pair(rank.rank, true);
    run_.issues.add_all(std::move(issues));
    if (side.modules.empty())
      report_unfit("modules in the baseline", "it lacks this rank, or has no ranges around its layers", rank,
                   run_.issues);
    return side;
  }

  void write_comparison(const RankContext& rank, const ModelSide& own, const ModelSide& baseline) const {
    BadValues bad;
    const auto matches = match_modules(own, baseline, run_.options.fuzzy_threshold, bad);
    report_bad_values(bad, "modules", rank, run_.issues, /*is_of_modes=*/true);
    write_rows(rank.tables, schema::calibration, rank.rank, [&](RowSink& rows) {
      const std::array totals_ns{own.time_ns, baseline.time_ns};
      std::set<std::string> matched;
      for (const auto& [path, module] : own.modules) {
        const auto match = matches.find(path);
        if (match == matches.end()) {
          add_module_pair({&module, nullptr}, totals_ns, {}, rank.rank, rows);
          continue;
        }
        matched.insert(match->second.baseline_path);
        add_module_pair({&module, &baseline.modules.at(match->second.baseline_path)}, totals_ns,
                        match->second.kind, rank.rank, rows);
      }
      for (const auto& [path, module] : baseline.modules) {
        if (!matched.contains(path)) add_module_pair({nullptr, &module}, totals_ns, {}, rank.rank, rows);
      }
    });
    if (!run_.options.keeps_intermediate_results) return;
    write_rows(rank.tables, schema::calibration_side, rank.rank, [&](RowSink& rows) {
      for (const ModelSide* side : {&own, &baseline}) {
        for (const auto& [path, module] : side->modules) {
          for (const ModuleRow& row : module.operators)
            rows.add({rank.rank, side == &own ? "NPU" : "GPU", row.parents, row.module + row.suffix,
                      row.operation, row.kernels, static_cast<double>(row.time_ns), row.call_count});
        }
      }
    });
  }

  std::once_flag has_read_sole_;
  ModelSide sole_;
  Issues sole_issues_;
};

}  // namespace
}  // namespace modes

extern const AnalysisKind calibration_mode{.modes = {"calibrate_npu_gpu"},
                                           .tables = {&schema::calibration, &schema::calibration_side},
                                           .streams = modes::module_streams,
                                           .required_streams = {Stream::tasks, Stream::modules},
                                           .make = make_analysis<modes::Calibration>};

}  // namespace rankfold
