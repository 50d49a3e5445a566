#include "trace/launch_join.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {

LaunchJoin::LaunchJoin(const StepRanges& ranges, MessageRequests& requests, Messages& messages)
    : steps(static_cast<size_t>(std::max(1, ranges.size()))),
      ranges_(ranges),
      requests_(requests),
      messages_(messages),
      ends_(steps.size()),
      outer_launches_(steps.size()) {}

void LaunchJoin::attach(Work& work, const Launch& launch) const {
  work.step = ranges_.containing(launch.start_ns);
  work.launched_ns = launch.end_ns;
  work.thread = launch.thread;
  work.is_of_graph = launch.is_of_graph;
  work.launch_length_ns =
      static_cast<uint32_t>(std::min<int64_t>(launch.end_ns - launch.start_ns, UINT32_MAX));
}

/// A kernel that was launched to start early spins until the one before it has ended, and so hides none of
/// it.
void LaunchJoin::cut_spinning(Work& work) {
  Work& meeting = last_communication_.at(work.stream);
  if (work.activity == Activity::communication) meeting = work;
  if (work.activity == Activity::compute && work.device == meeting.device &&
      work.start_ns > meeting.start_ns && work.end_ns > meeting.end_ns)
    work.start_ns = std::max(work.start_ns, meeting.end_ns);
}

void LaunchJoin::count_work(const Work& work) {
  const StepRanges::Index slot = slot_of(work.step);
  if (slot < 0) return;
  Ends& ends = ends_[slot];
  if (ends.first_starts_ns.size() < 3) ends.first_starts_ns.push_back(work.start_ns);
  ends.last_ends_ns.at(steps[slot].work_count++ % 3) = work.end_ns;
}

void LaunchJoin::count_launch(const Launch& launch, bool has_work) {
  if (!launch.expects_kernel) return;
  has_work ? void(last_with_work_ = launch.correlation) : workless_launches_.push_back(launch);
  if (launch.is_of_graph) ++graphs.launch_count;
  const StepRanges::Index slot = slot_of(ranges_.containing(launch.start_ns));
  if (slot < 0) return;
  if (steps[slot].kernel_launch_count++ == 0) outer_launches_[slot].first = launch.correlation;
  outer_launches_[slot].second = launch.correlation;
  steps[slot].has_graph = steps[slot].has_graph || launch.is_of_graph;
}

void LaunchJoin::run(Launches::Reader launches, WorkByCorrelation::Reader unjoined, WorkByStart& joined) {
  const Launch* launch = launches.next();
  const int64_t first_correlation = launch != nullptr ? launch->correlation : 0;
  int64_t joined_correlation = -1;
  const auto pass_launches_before = [&](int64_t correlation) {
    for (; launch != nullptr && launch->correlation < correlation; launch = launches.next())
      count_launch(*launch, launch->correlation == joined_correlation);
  };
  while (const Work* next = unjoined.next()) {
    Work work = *next;
    pass_launches_before(work.correlation);
    const bool has_launch = launch != nullptr && launch->correlation == work.correlation;
    if (has_launch) {
      attach(work, *launch);
      joined_correlation = work.correlation;
    } else if (work.correlation > 0 && work.correlation < first_correlation) {
      work.step = StepRanges::none;  // Ids count up, so it was launched before the capture began.
    }
    cut_spinning(work);
    count_work(work);
    if (work.activity == Activity::communication) {
      communication_.emplace_back(has_launch ? launch->start_ns : 0, work);
    } else {
      joined.add(work);
    }
  }
  pass_launches_before(INT64_MAX);
  pair_leftovers();
  sort_by(communication_, [](const auto& entry) { return entry.first; });
  for (auto& [launch_ns, kernel] : std::exchange(communication_, {})) {
    if (launch_ns != 0) {
      const auto carried = requests_.carried_by(messages_[kernel.first_message], kernel.thread, launch_ns);
      kernel.has_links_elsewhere = carried.is_from_library_calls;
      kernel.message_count = static_cast<uint16_t>(std::min<size_t>(carried.messages.size(), UINT16_MAX));
      if (kernel.message_count > 1) {
        kernel.first_message = static_cast<uint32_t>(messages_.size());
        messages_.resize(messages_.size() + kernel.message_count);
      }
      std::copy_n(carried.messages.begin(), kernel.message_count, messages_.begin() + kernel.first_message);
    }
    joined.add(kernel);
  }
  summarise();
}

/// ROCm's tracer can lose the ids of collectives. If as many launches lack a kernel, order pairs them.
void LaunchJoin::pair_leftovers() {
  std::vector<std::pair<int64_t, Work>*> kernels;
  for (auto& entry : communication_) {
    if (entry.second.step == Work::placed_by_time) kernels.push_back(&entry);
  }
  if (kernels.empty()) return;
  auto first = workless_launches_.begin();
  if (kernels.size() != workless_launches_.size()) {
    first = std::stable_partition(first, workless_launches_.end(), [&](const Launch& launch) {
      return !requests_.encloses(launch.thread, launch.start_ns);
    });
  }
  if (static_cast<size_t>(workless_launches_.end() - first) != kernels.size()) return;
  sort_by(kernels, [](auto* own) { return own->second.start_ns; });
  auto launch = first;
  for (auto* kernel : kernels) {
    kernel->first = launch->start_ns;
    attach(kernel->second, *launch++);
  }
  workless_launches_.erase(first, workless_launches_.end());
}

void LaunchJoin::summarise() {
  for (const Launch& launch : workless_launches_) {
    const bool is_lost_graph = launch.is_of_graph && launch.correlation < last_with_work_;
    if (is_lost_graph) ++graphs.lost_count;
    const StepRanges::Index slot = slot_of(ranges_.containing(launch.start_ns));
    if (slot < 0) continue;
    StepLaunches& step = steps[slot];
    ++step.lost_count;
    step.lost_graph = step.lost_graph || is_lost_graph;
    step.lost_first = step.lost_first || launch.correlation == outer_launches_[slot].first;
    step.lost_last = step.lost_last || launch.correlation == outer_launches_[slot].second;
  }
  for (size_t slot = 0; slot < steps.size(); ++slot) {
    auto& [starts_ns, ends_ns] = ends_[slot];
    if (starts_ns.empty()) continue;
    sort_items(starts_ns);
    sort_items(ends_ns);
    steps[slot].first_start_ns = starts_ns[starts_ns.size() / 2];
    steps[slot].last_end_ns = ends_ns[starts_ns.size() == 1 ? 2 : 1];
  }
}

}  // namespace rankfold
