#include "pipeline/reading_queue.hpp"

#include "readers/capture_parts.hpp"
#include "readers/registry.hpp"

namespace rankfold {
namespace {

constexpr uint64_t lead_bytes_per_thread = uint64_t{24} << 20;  // A tenth of a second's reading.

using WorkRequest = std::pair<int, uint64_t>;  // The process, and the least that it wants.
using MovedCapture = std::pair<Source, CaptureUse>;

}  // namespace

ReadingQueue::ReadingQueue(Captures captures, std::vector<CaptureUse> uses, const ReadOptions& options,
                           Communicator& processes, int thread_count)
    : options_(options),
      process_(processes.index()),
      thread_count_(static_cast<size_t>(thread_count)),
      lead_bytes_(lead_bytes_per_thread * thread_count_),
      captures_(std::move(captures)),
      uses_(std::move(uses)) {
  // Kept back from the allocator: enough to start on, and whatever only this process can open.
  size_t kept_count = captures_.size();
  while (kept_count > 0 && captures_[kept_count - 1]->sole_source) --kept_count;
  while (own_end_ < captures_.size() &&
         (own_end_ < std::max(kept_count, thread_count_) || queued_bytes_ < lead_bytes_)) {
    queued_bytes_ += weight_of(own_end_++);
  }
  std::vector<WorkAllocator::Item> offered;
  for (size_t index = 0; index < captures_.size(); ++index) {
    auto source = std::exchange(captures_[index]->sole_source, std::nullopt);
    if (source && index >= own_end_)
      offered.push_back({weight_of(index), pack(MovedCapture(std::move(*source), uses_[index]))});
  }
  auto shares = gather(processes, offered);
  has_last_assignment_ = broadcast(
      processes, std::all_of(shares.begin(), shares.end(), [](const auto& share) { return share.empty(); }));
  // A root that was given no share has enough to do with writing.
  if (processes.is_root() && captures_.empty()) has_last_assignment_ = true;
  allocator_.emplace(std::move(shares));
}

uint64_t ReadingQueue::weight_of(size_t index) const {
  return uses_[index].rank ? captures_[index]->weight_bytes : 0;
}

Bytes ReadingQueue::answer(const Bytes& question) {
  const auto [process, least_bytes] = unpack<WorkRequest>(question);
  const std::lock_guard lock(allocator_mutex_);
  return pack(allocator_->assign(process, least_bytes));
}

void ReadingQueue::enqueue(WorkAllocator::Assignment assignment) {
  for (; assignment.own_count > 0; --assignment.own_count) queued_bytes_ += weight_of(own_end_++);
  for (WorkAllocator::Item& item : assignment.taken_over) {
    queued_bytes_ += item.weight_bytes;
    taken_over_.push_back(std::move(item));
  }
  has_last_assignment_ = assignment.is_last;
}

/// Waits for the root only with nothing queued.
void ReadingQueue::top_up(Ask ask) {
  while (!has_last_assignment_ && (coming_.valid() || queued_bytes_ < lead_bytes_)) {
    if (!coming_.valid()) coming_ = ask(pack(WorkRequest(process_, lead_bytes_ / 2)));
    const bool has_work = next_own_ < own_end_ || !taken_over_.empty();
    if (has_work && coming_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    enqueue(unpack<WorkAllocator::Assignment>(coming_.get()));
  }
}

ReadingQueue::Task ReadingQueue::reopen(const WorkAllocator::Item& item) const {
  const auto [source, use] = unpack<MovedCapture>(item.description);
  Captures opened = open_source(source, options_);
  if (opened.size() != 1)
    opened = refusal(source, {IssueCode::unreadable_file, source.format + " file", source.path,
                              "it changed during the merge"});
  opened.front()->profile.groups.clear();  // As its first holder's are: they are the job's by now.
  return {std::move(opened.front()), use};
}

std::optional<ReadingQueue::Task> ReadingQueue::next(Ask ask) {
  std::unique_lock lock(mutex_);
  top_up(ask);
  if (next_own_ < own_end_) {
    const size_t index = next_own_++;
    queued_bytes_ -= weight_of(index);
    Task task{std::move(captures_[index]), uses_[index]};
    // The disk starts on a later one, so that it works while this one is parsed.
    const size_t later = index + 2 * thread_count_;
    const auto coming = later < own_end_ && uses_[later].rank ? captures_[later] : nullptr;
    lock.unlock();
    if (coming) coming->prefetch();
    return task;
  }
  if (taken_over_.empty()) return std::nullopt;
  const WorkAllocator::Item item = std::move(taken_over_.front());
  taken_over_.pop_front();
  queued_bytes_ -= item.weight_bytes;
  lock.unlock();
  return reopen(item);
}

}  // namespace rankfold
