#include "pipeline/reading_queue.hpp"

#include "readers/capture_parts.hpp"
#include "readers/registry.hpp"

namespace rankfold {
namespace {

constexpr uint64_t lead_bytes_per_thread = uint64_t{24} << 20;  // A tenth of a second's reading.

using HandRequest = std::pair<int, uint64_t>;  // The process, and the least that it wants.
using MovedCapture = std::pair<Source, Verdict>;

}  // namespace

ReadingQueue::ReadingQueue(Captures captures, std::vector<Verdict> verdicts, const ReadOptions& options,
                           Communicator& processes, int thread_count)
    : options_(options),
      process_(processes.index()),
      thread_count_(static_cast<size_t>(thread_count)),
      lead_bytes_(lead_bytes_per_thread * thread_count_),
      captures_(std::move(captures)),
      verdicts_(std::move(verdicts)) {
  // Kept back from the dealer: enough to start on, and whatever only this process can open.
  size_t kept_count = captures_.size();
  while (kept_count > 0 && captures_[kept_count - 1]->sole_source) --kept_count;
  while (own_end_ < captures_.size() &&
         (own_end_ < std::max(kept_count, thread_count_) || in_hand_bytes_ < lead_bytes_)) {
    in_hand_bytes_ += weight_of(own_end_++);
  }
  std::vector<Dealer::Lot> offered;
  for (size_t index = 0; index < captures_.size(); ++index) {
    auto source = std::exchange(captures_[index]->sole_source, std::nullopt);
    if (source && index >= own_end_)
      offered.push_back({weight_of(index), pack(MovedCapture(std::move(*source), verdicts_[index]))});
  }
  auto shares = gather(processes, offered);
  has_last_hand_ = broadcast(
      processes, std::all_of(shares.begin(), shares.end(), [](const auto& share) { return share.empty(); }));
  // A root that was given no share has enough to do with writing.
  if (processes.is_root() && captures_.empty()) has_last_hand_ = true;
  dealer_.emplace(std::move(shares));
}

uint64_t ReadingQueue::weight_of(size_t index) const {
  return verdicts_[index].rank ? captures_[index]->weight_bytes : 0;
}

Bytes ReadingQueue::answer(const Bytes& question) {
  const auto [process, least_bytes] = unpack<HandRequest>(question);
  const std::lock_guard lock(dealer_mutex_);
  return pack(dealer_->deal(process, least_bytes));
}

void ReadingQueue::pick_up(Dealer::Hand hand) {
  for (; hand.own_count > 0; --hand.own_count) in_hand_bytes_ += weight_of(own_end_++);
  for (Dealer::Lot& lot : hand.taken_over) {
    in_hand_bytes_ += lot.weight_bytes;
    taken_over_.push_back(std::move(lot));
  }
  has_last_hand_ = hand.is_last;
}

/// Waits for the root only with nothing in hand.
void ReadingQueue::top_up(Ask ask) {
  while (!has_last_hand_ && (coming_.valid() || in_hand_bytes_ < lead_bytes_)) {
    if (!coming_.valid()) coming_ = ask(pack(HandRequest(process_, lead_bytes_ / 2)));
    const bool has_work = next_own_ < own_end_ || !taken_over_.empty();
    if (has_work && coming_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    pick_up(unpack<Dealer::Hand>(coming_.get()));
  }
}

ReadingQueue::Task ReadingQueue::reopen(const Dealer::Lot& lot) const {
  const auto [source, verdict] = unpack<MovedCapture>(lot.description);
  Captures opened = open_source(source, options_);
  if (opened.size() != 1)
    opened = refusal(source, {IssueCode::unreadable_file, source.format + " file", source.path,
                              "it changed during the merge"});
  opened.front()->profile.groups.clear();  // As its first holder's are: they are the job's by now.
  return {std::move(opened.front()), verdict};
}

std::optional<ReadingQueue::Task> ReadingQueue::next(Ask ask) {
  std::unique_lock lock(mutex_);
  top_up(ask);
  if (next_own_ < own_end_) {
    const size_t index = next_own_++;
    in_hand_bytes_ -= weight_of(index);
    Task task{std::move(captures_[index]), verdicts_[index]};
    // The disk starts on a later one, so that it works while this one is parsed.
    const size_t later = index + 2 * thread_count_;
    const auto coming = later < own_end_ && verdicts_[later].rank ? captures_[later] : nullptr;
    lock.unlock();
    if (coming) coming->prefetch();
    return task;
  }
  if (taken_over_.empty()) return std::nullopt;
  const Dealer::Lot lot = std::move(taken_over_.front());
  taken_over_.pop_front();
  in_hand_bytes_ -= lot.weight_bytes;
  lock.unlock();
  return reopen(lot);
}

}  // namespace rankfold
