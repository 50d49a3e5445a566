#include "model/issue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {

std::string_view name_of(IssueCode code) {
  static constexpr std::array names{"missing_rank",    "missing_file",  "missing_table", "missing_step",
                                    "unreadable_file", "over_limit",    "bad_value",     "duplicate_rank",
                                    "unknown_rank",    "mixed_runs",    "unmapped_link", "not_recorded",
                                    "spoiled_step",    "unfinished_run"};
  return names.at(static_cast<size_t>(code));
}

std::optional<IssueCode> issue_code_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(IssueCode::unfinished_run); ++code) {
    if (name_of(static_cast<IssueCode>(code)) == name) return static_cast<IssueCode>(code);
  }
  return std::nullopt;
}

void consolidate(Issues& issues) {
  sort_items(issues, [](const Issue& a, const Issue& b) { return Issue::fields(a) < Issue::fields(b); });
  Issues merged;
  for (Issue& issue : issues) {
    Issue* last = merged.empty() ? nullptr : &merged.back();
    const bool same_cause = last != nullptr && last->rank == issue.rank && last->code == issue.code &&
                            last->subject == issue.subject && (issue.rank || last->path == issue.path);
    if (same_cause) last->is_of_modes = last->is_of_modes && issue.is_of_modes;
    if (!same_cause) {
      merged.push_back(std::move(issue));
    } else if (last->path != issue.path) {
      last->detail += fmt::format("; {}: {}", issue.path, issue.detail);
    } else if (!last->detail.ends_with(issue.detail)) {
      last->detail += "; " + issue.detail;
    }
  }
  issues = std::move(merged);
}

void throw_over_limit(std::string_view what, std::string_view limit) {
  throw InputError(fmt::format("{} is over the limit of {}", what, limit), IssueCode::over_limit);
}

void BadValues::add(std::string_view field, std::string_view found, std::string_view outcome) {
  constexpr size_t shown_bytes = 60;
  if (count_++ == 0) {
    first_ =
        fmt::format("{} is '{}', {}", field.substr(0, shown_bytes), found.substr(0, shown_bytes), outcome);
  }
}

void BadValues::report(std::string_view subject, std::string_view path, Issues& issues) const {
  if (count_ == 0) return;
  issues.push_back(
      {IssueCode::bad_value, std::string(subject), std::string(path),
       fmt::format("{}{}: {}", counted(count_, "bad value"), count_ > 1 ? ", first" : "", first_)});
}

}  // namespace rankfold
