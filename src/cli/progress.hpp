#pragma once

#include <chrono>

#include "pipeline/pipeline.hpp"

namespace rankfold::cli {

enum class ProgressStyle : uint8_t { automatic, bar, lines, none };

/// A bar on a terminal; in a batch log, a line at each tenth of the way, at most one in five seconds.
class ProgressPrinter : public RunListener {
 public:
  explicit ProgressPrinter(ProgressStyle style);
  ~ProgressPrinter() override { erase_bar(); }

  void on_progress(int32_t ranks_read, int32_t rank_count) override;
  void on_advice(const std::string& advice) override;
  void erase_bar();

 private:
  using Clock = std::chrono::steady_clock;
  ProgressStyle style_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_print_ = start_;
  int64_t last_tenth_ = 0;
  bool shows_bar_ = false;
};

}  // namespace rankfold::cli
