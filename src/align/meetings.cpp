#include "align/meetings.hpp"

#include <algorithm>
#include <numeric>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

/// Lets each member's first call meet, then each one's second. False unless all made as many.
bool meet_in_order(std::span<const Attendee> all, Meetings& meetings) {
  const auto is_of_first_member = [&](const Attendee& attendee) {
    return attendee.member == all.front().member;
  };
  const auto each =
      static_cast<size_t>(std::partition_point(all.begin(), all.end(), is_of_first_member) - all.begin());
  if (all.size() % each != 0) return false;
  for (size_t at = each; at < all.size(); at += each) {
    if (all[at].member != all[at + each - 1].member || all[at].member == all[at - 1].member) return false;
  }
  for (size_t ordinal = 0; ordinal < each; ++ordinal) {
    for (size_t at = ordinal; at < all.size(); at += each) meetings.attendees.push_back(all[at]);
    meetings.close();
  }
  return true;
}

void leave_alone(std::span<const Attendee> all, Meetings& meetings) {
  for (const Attendee& attendee : all) {
    meetings.attendees.push_back(attendee);
    meetings.close();
  }
}

/// A label that all members repeat equally often, as a replayed graph does, is that many meetings.
void meet_by_label(std::span<const Attendee> all, std::span<const uint32_t> labels, Meetings& meetings) {
  std::vector<uint32_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by(order, [&](uint32_t own) { return labels[own]; });
  std::vector<Attendee> namesakes;
  for (size_t place = 0; place < order.size(); ++place) {
    namesakes.push_back(all[order[place]]);
    if (place + 1 < order.size() && labels[order[place + 1]] == labels[order[place]]) continue;
    if (!meet_in_order(namesakes, meetings)) leave_alone(namesakes, meetings);
    namesakes.clear();
  }
}

}  // namespace

void MeetingFinder::add(Attendee attendee, const MeetingKey& key) {
  Series& series = series_[{key.trust, key.trust == Label::sequence ? unmarked_step : key.step, key.series}];
  series.attendees.push_back(attendee);
  series.labels.push_back(key.label);
}

Meetings MeetingFinder::find() const {
  return find([](auto series, Meetings& meetings) { leave_alone(series, meetings); });
}

Meetings MeetingFinder::find(Fallback meet_unlabelled) const {
  Meetings meetings;
  for (const auto& [key, series] : series_) {
    const Label trust = std::get<Label>(key);
    if (trust != Label::sequence && meet_in_order(series.attendees, meetings)) continue;
    trust == Label::none ? meet_unlabelled(series.attendees, meetings)
                         : meet_by_label(series.attendees, series.labels, meetings);
  }
  return meetings;
}

}  // namespace rankfold
