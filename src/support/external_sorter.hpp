#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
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

 public:
  void add(const Record& record) {
    if (newest_.size() == run_records) spill();
    if (newest_.size() == newest_.capacity()) newest_.reserve(std::min(run_records, 8 * newest_.size() + 64));
    newest_.push_back(record);
  }
  [[nodiscard]] bool empty() const { return newest_.empty() && runs_.empty(); }

  /// Null after the last. The record lasts until the next call, and nothing may be added any more.
  const Record* next() {
    if (!std::exchange(is_merging_, true)) start_merging();
    // Records come nearly in order, so one run mostly stays in the lead.
    if (leader_ && has_more(runs_[*leader_])) {
      const Head head = head_of(*leader_);
      if (heads_.empty() || head < heads_.top()) return take();
      heads_.push(head);
    }
    if (heads_.empty()) return nullptr;
    leader_ = heads_.top().second;
    heads_.pop();
    return take();
  }

  /// Lets next() start again from the first.
  void rewind() {
    if (!is_merging_) return;
    heads_ = {};
    leader_.reset();
    for (size_t index = 0; index + 1 < runs_.size(); ++index) runs_[index] = spilled_run(index);
    runs_.back().taken = 0;
    for (size_t index = 0; index < runs_.size(); ++index) offer(index);
  }

 private:
  using Head = std::pair<int64_t, size_t>;
  static constexpr size_t run_records = run_bytes / sizeof(Record);
  struct Scratch {
    OsFile file = OsFile::scratch();
    std::vector<Record> leaving;  // The run that is being written.
  };

  struct Run {
    uint64_t offset = 0;
    size_t unread = 0;
    std::vector<Record> records;
    size_t taken = 0;
  };

  static constexpr auto precedes = [](const Record& a, const Record& b) { return a.*key < b.*key; };

  static Run spilled_run(size_t index) { return {index * run_records * sizeof(Record), run_records}; }

  void spill() {
    finish_spilling();
    if (!scratch_) scratch_ = std::make_shared<Scratch>();
    runs_.push_back(spilled_run(runs_.size()));
    scratch_->leaving.swap(newest_);
    newest_.clear();
    spilling_ = start_side_task([scratch = scratch_, offset = runs_.back().offset] {
      std::vector<Record>& records = scratch->leaving;
      merge_runs(records, precedes);
      scratch->file.write_at(
          offset, {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)});
    });
  }

  void finish_spilling() {
    if (spilling_.valid()) spilling_.get();
  }

  void start_merging() {
    finish_spilling();
    if (scratch_) scratch_->leaving = std::vector<Record>();
    merge_runs(newest_, precedes);
    runs_.push_back({.records = std::exchange(newest_, {})});
    for (size_t index = 0; index < runs_.size(); ++index) offer(index);
  }

  [[nodiscard]] Head head_of(size_t index) const {
    return {runs_[index].records[runs_[index].taken].*key, index};
  }
  const Record* take() {
    Run& run = runs_[leader_.value_or(0)];
    return &run.records[run.taken++];
  }
  void offer(size_t index) {
    if (has_more(runs_[index])) heads_.push(head_of(index));
  }

  bool has_more(Run& run) {
    if (run.taken == run.records.size()) {
      if (run.unread == 0) return false;
      run.records.resize(std::min(run.unread, 2 * run_records / runs_.size() + 1));
      run.offset += scratch_->file.read_at(
          run.offset, {reinterpret_cast<char*>(run.records.data()), run.records.size() * sizeof(Record)});
      run.unread -= run.records.size();
      run.taken = 0;
    }
    return true;
  }

  std::vector<Record> newest_;
  std::vector<Run> runs_;
  std::shared_ptr<Scratch> scratch_;
  std::future<void> spilling_;
  bool is_merging_ = false;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
  std::optional<size_t> leader_;  // The run that gave the last record, and is not among the heads.
};

}  // namespace rankfold
