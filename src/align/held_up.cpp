#include "align/held_up.hpp"

#include <optional>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

struct TimedCall {
  uint64_t likeness;
  float transfer_us;
  uint32_t index;
};

std::optional<TimedCall> timed(const Call& call, const MatchedCall& own, uint32_t index) {
  const bool has_size = call.size_bytes > 0 || (!call.is_point_to_point() &&
                                                call.series == static_cast<uint32_t>(MessageKind::barrier));
  if (!has_size || own.role == Role::unmatched || own.lacks_member || own.runs_beside_computing())
    return std::nullopt;
  const uint64_t kind = uint64_t{call.series} << 8U | call.traits;
  const auto size_class = static_cast<uint64_t>(size_class_of(1 + static_cast<double>(call.size_bytes)));
  return TimedCall{kind << 16U | size_class, std::fmin(own.duration_us - own.wait_us, own.transit_us), index};
}

}  // namespace

void mark_held_up(std::span<const Call> calls, std::span<MatchedCall> matched) {
  std::vector<TimedCall> all;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    if (const auto own = timed(calls[index], matched[index], index); own && own->transfer_us > 0)
      all.push_back(*own);
  }
  sort_by(all, &TimedCall::likeness);
  for (auto first = all.begin(), end = first; first != all.end(); first = end) {
    end = std::find_if(first, all.end(),
                       [&](const TimedCall& other) { return other.likeness != first->likeness; });
    if (end - first < 4) continue;
    // The quicker quarter, since on a crowded host even the median is held up.
    const auto usual = first + (end - first - 1) / 4;
    std::nth_element(first, usual, end, [](auto& a, auto& b) { return a.transfer_us < b.transfer_us; });
    for (auto own = usual; own != end; ++own)
      matched[own->index].held_up_255ths =
          static_cast<uint8_t>(std::lround(UINT8_MAX * (1 - usual->transfer_us / own->transfer_us)));
  }
}

}  // namespace rankfold
