#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <queue>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/os_file.hpp"
#include "support/side_task.hpp"
#include "support/sorting.hpp"

namespace rankfold {

/// Sorts any number of plain records by one member, stably and in a few megabytes: sorted runs wait in
/// node-local scratch, and are merged as they are taken.
template <class Record, auto key, size_t run_bytes = size_t{4} << 20>
class ExternalSorter {
  static_assert(std::is_trivially_copyable_v<Record>);
  static constexpr size_t run_records = run_bytes / sizeof(Record);

 public:
  /// One pass over the records. The sorter must outlive it.
  class Reader {
   public:
    explicit Reader(const ExternalSorter& sorter) : sorter_(sorter), runs_(sorter.spilled_count_) {
      for (size_t index = 0; index < runs_.size(); ++index)
        runs_[index] = {index * run_records * sizeof(Record), run_records};
      runs_.push_back({.left = sorter.newest_});
      for (size_t index = 0; index < runs_.size(); ++index) {
        if (has_more(runs_[index])) heads_.push(head_of(index));
      }
    }

    /// Null after the last. The record lasts until the next call.
    const Record* next() {
      // Records come nearly in order, so one run mostly stays in the lead.
      if (leader_ != no_run && has_more(runs_[leader_])) {
        const Head head = head_of(leader_);
        if (heads_.empty() || head < heads_.top()) return take();
        heads_.push(head);
      }
      if (heads_.empty()) return nullptr;
      leader_ = heads_.top().second;
      heads_.pop();
      return take();
    }

   private:
    using Head = std::pair<int64_t, size_t>;
    static constexpr size_t no_run = SIZE_MAX;
    struct Run {
      uint64_t offset = 0;
      size_t unread = 0;
      std::vector<Record> buffer;
      std::span<const Record> left;
    };

    [[nodiscard]] Head head_of(size_t index) const { return {runs_[index].left.front().*key, index}; }
    const Record* take() {
      std::span<const Record>& left = runs_[leader_].left;
      return std::exchange(left, left.subspan(1)).data();
    }
    bool has_more(Run& run) { return !run.left.empty() || refill(run); }

    [[gnu::noinline]] bool refill(Run& run) {
      if (run.unread == 0) return false;
      constexpr size_t cached_records = (size_t{64} << 10) / sizeof(Record);
      run.buffer.resize(std::min({run.unread, cached_records, 2 * run_records / runs_.size() + 1}));
      run.offset += sorter_.scratch_->file.read_at(
          run.offset, {reinterpret_cast<char*>(run.buffer.data()), run.buffer.size() * sizeof(Record)});
      run.unread -= run.buffer.size();
      run.left = run.buffer;
      return true;
    }

    const ExternalSorter& sorter_;
    std::vector<Run> runs_;
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
    size_t leader_ = no_run;  // The run that gave the last record, and is not among the heads.
  };

  void add(const Record& record) {
    if (newest_.size() == run_records) spill();
    if (newest_.size() == newest_.capacity()) newest_.reserve(std::min(run_records, 8 * newest_.size() + 64));
    newest_.push_back(record);
  }
  [[nodiscard]] bool empty() const { return newest_.empty() && spilled_count_ == 0; }

  /// After the last add(). From then on, any number of threads may read at once.
  void close() {
    is_closed_ = true;
    finish_spilling();
    if (scratch_) scratch_->leaving = std::vector<Record>();
    merge_runs(newest_, precedes);
  }
  /// Closes it, if nobody has.
  Reader read() {
    if (!is_closed_) close();
    return Reader(*this);
  }

 private:
  struct Scratch {
    OsFile file = OsFile::scratch();
    std::vector<Record> leaving;  // The run that is being written.
  };

  static constexpr auto precedes = [](const Record& a, const Record& b) { return a.*key < b.*key; };

  void spill() {
    finish_spilling();
    if (!scratch_) scratch_ = std::make_shared<Scratch>();
    scratch_->leaving.swap(newest_);
    newest_.clear();
    spilling_ =
        start_side_task([scratch = scratch_, offset = spilled_count_++ * run_records * sizeof(Record)] {
          std::vector<Record>& records = scratch->leaving;
          merge_runs(records, precedes);
          scratch->file.write_at(
              offset, {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)});
        });
  }

  void finish_spilling() {
    if (spilling_.valid()) spilling_.get();
  }

  std::vector<Record> newest_;
  size_t spilled_count_ = 0;
  std::shared_ptr<Scratch> scratch_;
  std::future<void> spilling_;
  bool is_closed_ = false;
};

}  // namespace rankfold
