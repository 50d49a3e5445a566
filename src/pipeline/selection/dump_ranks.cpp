#include "pipeline/selection/dump_ranks.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "model/limits.hpp"
#include "support/function_ref.hpp"

namespace rankfold::selection {
namespace {

struct PathNumber {
  int64_t value = 0;
  std::string word;  // That stands before it.
  bool ends_name = false;
};

/// Those of the file's name, and those of its folders that are called a rank. The last comes first.
std::vector<PathNumber> numbers_in(std::string_view whole_path) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
  const std::string path = lower_case(between(whole_path, "", ".bz2").value_or(whole_path));
  const size_t name_start = path.size() - base_name(path).size();
  std::vector<PathNumber> numbers;
  for (size_t start = path.find_first_of(digits); start != std::string::npos;) {
    const size_t end = std::min(path.find_first_not_of(digits, start), path.size());
    std::string_view word = std::string_view(path).substr(0, start);
    if (word.ends_with('_') || word.ends_with('-')) word.remove_suffix(1);
    word.remove_prefix(word.find_last_not_of(letters) + 1);
    if (start >= name_start || word == "rank")
      numbers.insert(numbers.begin(), {parse_integer(path.substr(start, end - start)).value_or(INT64_MAX),
                                       std::string(word), end == path.size()});
    start = path.find_first_of(digits, end);
  }
  return numbers;
}

bool names_another_thing(std::string_view word) {
  static constexpr std::array words{"attempt", "try", "retry", "restart", "run",
                                    "job",     "pid", "step",  "iter",    "epoch"};
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Dumps whose paths have equally many numbers, which are taken to mean the same in each.
struct Namesakes {
  std::vector<RankProfile*> dumps;
  std::vector<std::vector<PathNumber>> numbers;

  [[nodiscard]] size_t count_values(size_t column) const {
    std::set<int64_t> values;
    for (const auto& own : numbers) values.insert(own[column].value);
    return values.size();
  }

  [[nodiscard]] bool all(size_t column,
                         FunctionRef<bool(const PathNumber&, const RankProfile&)> holds) const {
    for (size_t index = 0; index < dumps.size(); ++index) {
      if (!holds(numbers[index][column], *dumps[index])) return false;
    }
    return true;
  }

  /// The columns that may be the rank, after each rule in turn has removed those that it speaks against.
  [[nodiscard]] std::vector<size_t> rank_columns() const {
    std::vector<size_t> columns;
    for (size_t column = 0; column < numbers.front().size(); ++column) {
      if (all(column, [](auto& number, auto& /*dump*/) {
            return number.value < limits::world_size && !names_another_thing(number.word);
          }))
        columns.push_back(column);
    }
    const auto prefer = [&](FunctionRef<bool(size_t)> is_better) {
      if (std::any_of(columns.begin(), columns.end(), is_better))
        std::erase_if(columns, [&](size_t column) { return !is_better(column); });
    };
    const auto prefer_all = [&](FunctionRef<bool(const PathNumber&, const RankProfile&)> holds) {
      prefer([&](size_t column) { return all(column, holds); });
    };
    prefer([&](size_t column) { return count_values(column) > 1; });
    prefer_all([](auto& number, auto& dump) {
      return dump.possible_ranks.empty() || dump.possible_ranks.contains(static_cast<Rank>(number.value));
    });
    prefer_all([](auto& number, auto& /*dump*/) { return number.word == "rank"; });
    prefer([&](size_t column) { return count_values(column) == dumps.size(); });
    prefer_all([&](auto& number, auto& dump) {
      return number.value < dump.world_size.value_or(2 * std::ssize(dumps));
    });
    // PyTorch's own names are a prefix and the rank.
    prefer_all([](auto& number, auto& /*dump*/) { return number.ends_name && !number.word.empty(); });
    const auto repeats_first = [&](size_t column) {
      return std::all_of(numbers.begin(), numbers.end(),
                         [&](auto& own) { return own[column].value == own[columns.front()].value; });
    };
    if (!columns.empty() && std::all_of(columns.begin(), columns.end(), repeats_first))
      return {columns.front()};
    return columns;
  }
};

}  // namespace

void give_ranks_to_dumps(std::vector<RankProfile*>& dumps, Issues& issues) {
  std::map<size_t, Namesakes> by_count;
  for (RankProfile* dump : dumps) {
    if (dump->rank) continue;
    std::vector<PathNumber> numbers = numbers_in(dump->path);
    Namesakes& namesakes = by_count[numbers.size()];
    namesakes.dumps.push_back(dump);
    namesakes.numbers.push_back(std::move(numbers));
  }
  for (const auto& [count, namesakes] : by_count) {
    const std::vector<size_t> columns = namesakes.rank_columns();
    for (size_t index = 0; index < namesakes.dumps.size(); ++index) {
      RankProfile& dump = *namesakes.dumps[index];
      if (columns.size() == 1 || (columns.empty() && dumps.size() == 1)) {
        dump.rank = columns.empty() ? 0 : namesakes.numbers[index][columns.front()].value;
      } else {
        issues.push_back({IssueCode::unknown_rank, "dump", dump.path,
                          columns.empty() ? "left out: no number in its name is a rank; see --rank-pattern"
                                          : "left out: its name is ambiguous, with several numbers that "
                                            "could be its rank; see --rank-pattern"});
      }
    }
  }
  std::erase_if(dumps, [](const RankProfile* dump) { return !dump->rank; });
}

}  // namespace rankfold::selection
