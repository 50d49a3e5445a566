#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace rankfold::cli {

ProgressPrinter::ProgressPrinter(ProgressStyle style) : style_(style) {
  if (style == ProgressStyle::automatic)
    style_ = ::isatty(STDERR_FILENO) != 0 ? ProgressStyle::bar : ProgressStyle::lines;
}

void ProgressPrinter::on_progress(int32_t ranks_read, int32_t rank_count) {
  using namespace std::chrono_literals;
  const auto now = Clock::now();
  const bool is_last = ranks_read == rank_count;
  const int64_t percent = int64_t{100} * ranks_read / rank_count;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  if (style_ == ProgressStyle::bar && (is_last || !shows_bar_ || now - last_print_ >= 100ms)) {
    constexpr int64_t width = 30;
    fmt::print(stderr, "\rreading [{:<{}}] {:3}%  {}/{} ranks  {:.1f} s",
               std::string(static_cast<size_t>(percent * width / 100), '#'), width, percent, ranks_read,
               rank_count, seconds);
    shows_bar_ = true;
    last_print_ = now;
  } else if (style_ == ProgressStyle::lines &&
             (is_last || (percent / 10 > last_tenth_ && now - last_print_ >= 5s))) {
    fmt::print(stderr, "rankfold: read {} of {} ranks ({}%) in {:.1f} s\n", ranks_read, rank_count, percent,
               seconds);
    last_tenth_ = percent / 10;
    last_print_ = now;
  }
}

void ProgressPrinter::on_advice(const std::string& advice) {
  erase_bar();
  fmt::print(stderr, "rankfold: notice: {}\n", advice);
}

void ProgressPrinter::erase_bar() {
  if (std::exchange(shows_bar_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace rankfold::cli
