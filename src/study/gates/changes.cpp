#include "study/gates/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/collector.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr double least_moved_share = 0.01;  // Of a step.
constexpr size_t most_of_a_kind = 5;

std::vector<Change> split_change(const Repeats& base, const Repeats& now) {
  std::vector<Change> parts;
  parts.reserve(part_names.size());
  for (size_t part = 0; part < part_names.size(); ++part) {
    parts.push_back(
        {"part", std::string(part_names.at(part)), base.parts_us().at(part), now.parts_us().at(part)});
  }
  if (base.has_waits() && now.has_waits()) return parts;
  parts[transfer_part] = {"part", "communication", parts[transfer_part].base_us + parts[waiting_part].base_us,
                          parts[transfer_part].new_us + parts[waiting_part].new_us};
  parts.erase(parts.begin() + waiting_part);
  return parts;
}

/// Waiting, as in a pipeline's bubble, grows with the work that is waited for. So each other part takes its
/// share of that growth, and waiting answers only for the excess.
std::string main_part_of(const std::vector<Change>& parts) {
  double step_us = 0;
  double work_us = 0;
  double change_us = 0;
  for (const Change& part : parts) {
    step_us += part.base_us;
    work_us += part.name == "waiting" ? 0 : part.base_us;
    change_us += part.new_us - part.base_us;
  }
  std::map<std::string, double> effects_us{{"waiting", change_us}};
  for (const Change& part : parts) {
    if (part.name == "waiting") continue;
    effects_us[part.name] = (part.new_us - part.base_us) * quotient(step_us, work_us);
    effects_us["waiting"] -= effects_us[part.name];
  }
  return std::max_element(
             effects_us.begin(), effects_us.end(),
             [&](const auto& a, const auto& b) { return a.second * change_us < b.second * change_us; })
      ->first;
}

Estimate estimate_of(const Repeats& side, FunctionRef<double(const RunTimes&)> time_us) {
  std::vector<double> times_us(side.runs.size());
  std::transform(side.runs.begin(), side.runs.end(), times_us.begin(), time_us);
  return Estimate::of(times_us);
}

Change change_in(std::string kind, std::string name, const Repeats& base, const Repeats& now,
                 FunctionRef<double(const RunTimes&)> time_us) {
  const Estimate before = estimate_of(base, time_us);
  const Estimate after = estimate_of(now, time_us);
  return {std::move(kind), std::move(name), before.mean, after.mean, (after - before).margin()};
}

void sort_by_size(std::vector<Change>& changes) {
  sort_items(changes, [](const Change& a, const Change& b) {
    return std::abs(a.change_us()) > std::abs(b.change_us());
  });
}

bool holds_for_all(const Repeats& side, bool (*holds)(const RunTimes&)) {
  return std::all_of(side.runs.begin(), side.runs.end(), holds);
}

bool has_stacks(const RunTimes& times) {
  const auto frames = times.run->costs.find("frame");
  return frames != times.run->costs.end() &&
         std::any_of(frames->second.begin(), frames->second.end(),
                     [](const auto& entry) { return entry.first.find(".py(") != std::string::npos; });
}

/// The new runs', unless only the base has stacks or names any.
std::string location_of(const std::string& cause, const Repeats& base, const Repeats& now) {
  const bool prefers_base = holds_for_all(base, has_stacks) && !holds_for_all(now, has_stacks);
  for (const Repeats* side : {prefers_base ? &base : &now, prefers_base ? &now : &base}) {
    for (const RunTimes& times : side->runs) {
      if (times.run->locations.contains(cause)) return times.run->locations.at(cause);
    }
  }
  return "";
}

std::vector<Change> split_by_cause(const Repeats& base, const Repeats& now) {
  const auto has_budget = [](const RunTimes& times) {
    return std::accumulate(times.causes_us.values.begin(), times.causes_us.values.end(), 0.0) >
           (1 - 1e-6) * times.step_us;
  };
  std::vector<Change> causes;
  for (size_t cause = 0;
       cause < cause_names.size() && holds_for_all(base, has_budget) && holds_for_all(now, has_budget);
       ++cause) {
    Change change = change_in("cause", std::string(cause_names.at(cause)), base, now,
                              [&](const RunTimes& times) { return times.causes_us.values.at(cause); });
    change.location = location_of(change.name, base, now);
    if (change.base_us > 0 || change.new_us > 0) causes.push_back(std::move(change));
  }
  sort_by_size(causes);
  return causes;
}

const RunSample::Cost* cost_in(const RunTimes& times, const std::string& kind, const std::string& key) {
  const RunSample::Costs& costs = times.run->costs.at(kind);
  const auto found = costs.find(key);
  return found == costs.end() ? nullptr : &found->second;
}

/// What a name took at most in a run that does not list it, since only the largest hotspots of a kind are
/// kept.
double unlisted_us(const RunTimes& times, const std::string& kind) {
  constexpr size_t kept_count = 100;
  const RunSample::Costs& costs = times.run->costs.at(kind);
  if (costs.size() < kept_count || !costs.begin()->second.most_rank) return 0;
  return std::min_element(costs.begin(), costs.end(),
                          [](auto& a, auto& b) { return a.second.mean_us < b.second.mean_us; })
      ->second.mean_us;
}

/// The rank that spends most in it, in more than half of the runs.
std::optional<Rank> usual_slowest_rank(const Repeats& side, const std::string& kind, const std::string& key) {
  std::map<std::optional<Rank>, size_t> counts;
  for (const RunTimes& times : side.runs) {
    const RunSample::Cost* cost = cost_in(times, kind, key);
    if (cost != nullptr && 2 * ++counts[cost->most_rank] > side.runs.size()) return cost->most_rank;
  }
  return std::nullopt;
}

Change change_of(const std::string& kind, const std::string& key, const Repeats& base, const Repeats& now) {
  const auto change_by = [&](double RunSample::Cost::*time_us) {
    return change_in(kind, key, base, now, [&](const RunTimes& times) {
      const RunSample::Cost* cost = cost_in(times, kind, key);
      return cost != nullptr ? cost->*time_us : unlisted_us(times, kind);
    });
  };
  Change change = change_by(&RunSample::Cost::mean_us);
  // One rank of two moves the mean by half of its own change.
  Change slowest = change_by(&RunSample::Cost::most_us);
  slowest.rank = usual_slowest_rank(slowest.change_us() > 0 ? now : base, kind, key);
  if (slowest.rank && std::abs(slowest.change_us()) > 1.5 * std::abs(change.change_us())) change = slowest;
  change.status = change.base_us == 0 ? "new" : change.new_us == 0 ? "gone" : "";
  for (const Repeats* side : {&base, &now}) {
    for (const RunTimes& times : side->runs) {
      const RunSample::Cost* cost = cost_in(times, kind, key);
      if (cost != nullptr && !cost->title.empty()) change.name = cost->title;
      if (cost == nullptr || side == &base || cost->evidence.empty()) continue;
      change.evidence = cost->evidence;
      ++change.seen_count;
    }
  }
  return change;
}

std::vector<Change> changes_of(const std::string& kind, const Repeats& base, const Repeats& now) {
  std::set<std::string> keys;
  for (const Repeats* side : {&base, &now}) {
    for (const RunTimes& times : side->runs) {
      if (!times.run->costs.contains(kind)) return {};
      for (const auto& [key, cost] : times.run->costs.at(kind)) keys.insert(key);
    }
  }
  std::vector<Change> changes;
  changes.reserve(keys.size());
  for (const std::string& key : keys) changes.push_back(change_of(kind, key, base, now));
  return changes;
}

/// Those whose own work has changed unlike that of most.
std::vector<Change> changes_of_ranks(const Repeats& base, const Repeats& now, double least_us) {
  constexpr double least_deviations = 4;
  std::vector<Change> changes;
  std::vector<double> changes_us;
  for (const auto& [rank, work_us] : now.runs.front().work_us) {
    if (!base.runs.front().work_us.contains(rank)) return {};
    changes.push_back(change_in("rank", std::to_string(rank), base, now,
                                [rank = rank](const RunTimes& times) { return times.work_us.at(rank); }));
    changes_us.push_back(changes.back().change_us());
  }
  if (changes.empty()) return {};
  const double usual_us = lower_median(changes_us);
  for (double& change_us : changes_us) change_us -= usual_us;
  least_us = std::max(least_us, least_deviations * robust_deviation(std::move(changes_us)));
  std::erase_if(changes,
                [&](const Change& change) { return std::abs(change.change_us() - usual_us) < least_us; });
  return changes;
}

/// No more than the step has changed by; and a call, which computing may hide, no more than communication
/// has.
double most_added_by(const Change& mover, const std::vector<Change>& parts) {
  double step_us = 0;
  double communication_us = 0;
  for (const Change& part : parts) {
    step_us += part.change_us();
    communication_us += part.name == "compute" || part.name == "idle" ? 0 : part.change_us();
  }
  const auto within = [](double time_us, double bound_us) {
    return std::clamp(time_us, std::min(0.0, bound_us), std::max(0.0, bound_us));
  };
  const bool is_call = mover.kind == "operation" || mover.kind == "group";
  return within(is_call ? within(mover.change_us(), communication_us) : mover.change_us(), step_us);
}

std::string training_sentence(const std::vector<Change>& training_parts, double step_change_us) {
  for (const Change& part : training_parts) {
    if (part.name == "other" || part.change_us() / step_change_us < 0.5) continue;
    return fmt::format(" It shows mostly in {}.", part.name == "data"        ? "the loading of data"
                                                  : part.name == "optimiser" ? "the optimiser"
                                                                             : "the " + part.name + " pass");
  }
  return "";
}

}  // namespace

std::string signed_time(double time_us) {
  return (time_us < 0 ? "-" : "+") + readable_time(std::abs(time_us));
}

std::string Change::title() const {
  constexpr size_t most_name_bytes = 100;
  const bool needs_kind =
      kind != "cause" && kind != "part" && kind != "training" && !name.starts_with(kind + ' ');
  return fmt::format("{}{}{}{}{}", needs_kind ? kind + ' ' : "", as_utf8(name.substr(0, most_name_bytes)),
                     name.size() > most_name_bytes ? "..." : "",
                     rank ? fmt::format(" on rank {}", *rank) : "",
                     status.empty() ? "" : fmt::format(" ({})", status));
}

std::string Change::line() const {
  return fmt::format("{}: {}, from {} to {}{}", title(), signed_time(change_us()), readable_time(base_us),
                     readable_time(new_us), location.empty() ? "" : ", in " + location);
}

Changes::Changes(const Repeats& base, const Repeats& now)
    : parts(split_change(base, now)),
      causes(split_by_cause(base, now)),
      main_part(main_part_of(parts)),
      main_cause(main_part) {
  const double step_change_us = now.mean_of(&RunTimes::step_us) - base.mean_of(&RunTimes::step_us);
  const auto idle = std::find_if(causes.begin(), causes.end(), [&](const Change& cause) {
    return cause_named(cause.name) >= Cause::copy && cause.change_us() * step_change_us > 0;
  });
  if (main_part == "idle" && idle != causes.end() && cause_named(idle->name) != Cause::unknown)
    main_cause = idle->name;

  std::vector<std::string> kinds{"finding", "bottleneck", "operator"};
  const OwnedText& before = base.runs.front().run->profiler;
  const OwnedText& after = now.runs.front().run->profiler;
  if (before && after && before != after) {
    notes.push_back(
        fmt::format("The base is of {} and the new runs of {}, so kernels and operations, which each names "
                    "its own way, are not compared.",
                    *before, *after));
  } else {
    append(kinds, {"kernel", "operation", "group"});
    if (base.runs.front().run->world_size == now.runs.front().run->world_size)
      calls = call_changes(base, now);
  }
  if (holds_for_all(base, has_stacks) == holds_for_all(now, has_stacks)) {
    append(kinds, {"frame", "layer"});
  } else {
    notes.emplace_back(
        "Only one side has stacks, so frames are not compared. Recording stacks slows a host.");
  }
  const double least_us = least_moved_share * base.mean_of(&RunTimes::step_us);
  const auto keep_largest = [&](std::vector<Change> changes) {
    // A finding that only some runs have is worth knowing of all the same.
    std::erase_if(changes, [&](const Change& change) {
      return std::abs(change.change_us()) < std::fmax(least_us, change.seen_count > 0 ? 0 : change.noise_us);
    });
    sort_by_size(changes);
    changes.resize(std::min(changes.size(), most_of_a_kind));
    append(movers, std::move(changes));
  };
  for (const std::string& kind : kinds) keep_largest(changes_of(kind, base, now));
  keep_largest(changes_of_ranks(base, now, least_us));
  sort_by_size(movers);
  for (Change& mover : movers) mover.most_added_us = most_added_by(mover, parts);
  training_parts = changes_of("training", base, now);
  sort_by_size(training_parts);
}

std::string Changes::sentence() const {
  double step_change_us = 0;
  for (const Change& part : parts) step_change_us += part.change_us();
  // Ranks wait in another part than the one that holds them up.
  return cause_sentence(step_change_us) +
         (main_part == "waiting" ? "" : training_sentence(training_parts, step_change_us)) +
         (calls.empty() ? "" : fmt::format(" Calls have changed, as {}.", calls.front().line()));
}

std::string Changes::cause_sentence(double step_change_us) const {
  constexpr size_t most_named = 2;
  const auto cause =
      std::find_if(causes.begin(), causes.end(), [&](const Change& own) { return own.name == main_cause; });
  if (main_part == "idle" && cause != causes.end() && !cause->location.empty())
    return fmt::format(" Most of it goes back to {}, in {}.", main_cause, cause->location);
  const auto is_about_main_part = [&](const Change& mover) {
    if (mover.kind == "finding") return true;
    if (main_part == "transfer" || main_part == "communication") return mover.kind == "operation";
    return (mover.kind == "kernel" || mover.kind == "operator" || mover.kind == "frame") &&
           (main_part != "waiting" || mover.rank);
  };
  std::vector<std::string> named;
  std::string_view kind;
  double left_us = std::abs(step_change_us);
  for (const char* wanted : {"kernel", "operator", "frame", "operation", "finding"}) {
    for (const Change& mover : movers) {
      // A lesser share of the change would be a poor answer.
      if (mover.kind != wanted || (!kind.empty() && kind != wanted) || !is_about_main_part(mover) ||
          mover.added_us() / step_change_us < 0.15)
        continue;
      kind = wanted;
      const double added_us = std::copysign(std::min(std::abs(mover.added_us()), left_us), step_change_us);
      if (named.size() == most_named || added_us / step_change_us < 0.15) continue;
      named.push_back(fmt::format("{} ({})", mover.title(), signed_time(added_us)));
      left_us -= std::abs(added_us);
    }
  }
  return fmt::format(" Most of it goes back to {}{}{}.", main_cause,
                     named.empty()            ? ""
                     : kind == "finding"      ? ", through the "
                     : main_part == "waiting" ? ", for "
                                              : ", in ",
                     join(named, " and "));
}

std::vector<std::string> Changes::lines() const {
  std::vector<std::string> all;
  for (const std::vector<Change>* list : {causes.empty() ? &parts : &causes, &training_parts, &movers}) {
    for (const Change& change : *list) all.push_back(change.line());
  }
  for (const CallChange& change : calls) all.push_back(change.line());
  return all;
}

}  // namespace rankfold
