#include "align/pairing.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "align/lost_calls.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

struct End {
  double time_us;
  uint32_t index;
  uint8_t traits;
};
using Ends = std::vector<End>;

std::map<StepId, Ends> ends_by_step(std::span<const Call> calls, int32_t peer_address) {
  std::map<StepId, Ends> steps;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    if (calls[index].has(Call::has_peer) && calls[index].series != peer_address) continue;
    steps[calls[index].step].push_back({calls[index].end_us(), index, calls[index].traits});
  }
  for (auto& [step, ends] : steps) {
    sort_by(ends, &End::time_us);
  }
  return steps;
}

bool fit_together(const End& a, const End& b) {
  const auto feeds = [](const End& from, const End& to) {
    return (from.traits & Call::sends) != 0 && (to.traits & Call::receives) != 0;
  };
  return feeds(a, b) || feeds(b, a);
}

struct Alignment {
  CallPairs pairs;
  double score = 0;
};

/// Follows the offset from pair to pair, so that drift does not add up.
Alignment align(const Ends& left, const Ends& right, double offset_us, double tolerance_us) {
  Alignment alignment;
  size_t next = 0;
  for (const End& end : left) {
    const auto miss_us = [&](size_t index) { return right[index].time_us - end.time_us - offset_us; };
    while (next < right.size() && miss_us(next) < -tolerance_us) ++next;
    std::optional<size_t> best;
    for (size_t index = next; index < right.size() && miss_us(index) <= tolerance_us; ++index) {
      if (fit_together(end, right[index]) && (!best || std::abs(miss_us(index)) < std::abs(miss_us(*best))))
        best = index;
    }
    if (!best) continue;
    alignment.pairs.emplace_back(end.index, right[*best].index);
    alignment.score += 1 - std::sqrt(std::abs(miss_us(*best)) / tolerance_us);
    offset_us += miss_us(*best) / 4;
    next = *best + 1;
  }
  return alignment;
}

CallPairs pair_by_ends(const Ends& left, const Ends& right, double tolerance) {
  constexpr size_t left_anchors = 2;
  constexpr size_t right_anchors = 48;
  std::vector<double> spacings_us;
  for (const Ends* ends : {&left, &right}) {
    for (size_t index = 1; index < ends->size(); ++index) {
      spacings_us.push_back((*ends)[index].time_us - (*ends)[index - 1].time_us);
    }
  }
  const double tolerance_us =
      spacings_us.empty() ? 1 : std::max(1.0, lower_quantile(spacings_us, 0.75) * tolerance);
  Alignment best;
  for (size_t a = 0; a < std::min(left_anchors, left.size()); ++a) {
    for (size_t b = 0; b < std::min(right_anchors, right.size()); ++b) {
      if (!fit_together(left[a], right[b])) continue;
      Alignment tried = align(left, right, right[b].time_us - left[a].time_us, tolerance_us);
      if (tried.score > best.score) best = std::move(tried);
    }
  }
  const bool is_convincing = 5 * best.pairs.size() >= 2 * std::min(left.size(), right.size());
  return is_convincing ? std::move(best.pairs) : CallPairs();
}

}  // namespace

void fuse_twins(std::vector<Call>& calls) {
  constexpr double same_us = 1;
  size_t kept = 0;
  for (const Call& call : calls) {
    Call* previous = kept > 0 ? &calls[kept - 1] : nullptr;
    if (previous != nullptr && (previous->traits & call.traits & (Call::sends | Call::receives)) == 0 &&
        call.start_us - previous->start_us < same_us &&
        std::abs(call.duration_us - previous->duration_us) < same_us) {
      previous->traits = Call::sends | Call::receives;
    } else {
      calls[kept++] = call;
    }
  }
  calls.resize(kept);
}

CallPairs pair_by_order(std::span<const Call> left, std::span<const uint32_t> left_indexes,
                        std::span<const Call> right, std::span<const uint32_t> right_indexes,
                        double lead_us) {
  using Sides = std::array<std::vector<uint32_t>, 2>;
  std::map<std::pair<bool, uint32_t>, Sides> queues;  // By whether the left one sends, and tag.
  for (const uint32_t index : left_indexes)
    queues[{left[index].has(Call::sends), left[index].label}][0].push_back(index);
  for (const uint32_t index : right_indexes)
    queues[{!right[index].has(Call::sends), right[index].label}][1].push_back(index);
  CallPairs pairs;
  const auto pair_if_even = [&](const Sides& sides) {
    if (sides[0].size() != sides[1].size()) return false;
    for (size_t place = 0; place < sides[0].size(); ++place)
      pairs.emplace_back(sides[0][place], sides[1][place]);
    return true;
  };
  for (const auto& [key, queue] : queues) {
    if (pair_if_even(queue)) continue;
    if (is_known(lead_us) && !queue[0].empty() && left[queue[0].front()].is_mpi()) {
      for (const auto& [send, receive] : key.first
                                             ? pair_despite_losses(left, queue[0], right, queue[1], lead_us)
                                             : pair_despite_losses(right, queue[1], left, queue[0], -lead_us))
        pairs.push_back(key.first ? std::pair(send, receive) : std::pair(receive, send));
      continue;
    }
    std::map<StepId, Sides> by_step;
    for (const uint32_t index : queue[0]) by_step[left[index].step][0].push_back(index);
    for (const uint32_t index : queue[1]) by_step[right[index].step][1].push_back(index);
    for (const auto& [step, sides] : by_step) pair_if_even(sides);
  }
  sort_items(pairs);
  return pairs;
}

CallPairs pair_calls(const MemberCalls& left, const MemberCalls& right, bool are_alone, double tolerance) {
  CallPairs pairs;
  const auto right_steps = ends_by_step(right.calls, left.address);
  for (const auto& [step, own] : ends_by_step(left.calls, right.address)) {
    const auto other = right_steps.find(step);
    if (other == right_steps.end()) continue;
    const Ends& theirs = other->second;
    if (are_alone && std::equal(own.begin(), own.end(), theirs.begin(), theirs.end(), fit_together)) {
      for (size_t index = 0; index < own.size(); ++index)
        pairs.emplace_back(own[index].index, theirs[index].index);
    } else {
      append(pairs, pair_by_ends(own, theirs, tolerance));
    }
  }
  return pairs;
}

}  // namespace rankfold
