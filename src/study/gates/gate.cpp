#include "study/gates/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/text.hpp"

namespace rankfold {
namespace {

std::string xml_text(std::string_view text) {
  std::string escaped;
  std::string line = printable(text);
  // The only characters left that XML forbids, U+FFFE and U+FFFF, become U+FFFD.
  for (const std::string_view forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (size_t at = 0; (at = line.find(forbidden, at)) != std::string::npos;) line[at + 2] = '\xBD';
  }
  for (const char letter : line) {
    const bool is_markup = std::string_view("<>&\"").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  static constexpr std::array names{"pass", "too_noisy", "regression", "not_comparable"};
  return names.at(static_cast<size_t>(outcome));
}

Outcome Gate::outcome() const {
  Outcome worst = Outcome::pass;
  for (const Check& check : checks) worst = std::max(worst, check.outcome);
  return worst;
}

std::string Gate::junit(std::string_view suite) const {
  static constexpr std::array elements{"system-out", "skipped", "failure", "error"};
  std::array<int, elements.size()> counts{};
  std::string cases;
  for (const auto& [name, outcome, detail, changes] : checks) {
    std::string body = xml_text(detail);
    for (const std::string& line : changes) body += '\n' + xml_text(line);
    const auto index = static_cast<size_t>(outcome);
    ++counts.at(index);
    cases +=
        fmt::format("<testcase classname=\"rankfold.{0}\" name=\"{1}\"><{2}{3}>{4}</{2}></testcase>\n", suite,
                    xml_text(name), elements.at(index),
                    outcome == Outcome::pass ? "" : fmt::format(" message=\"{}\"", xml_text(detail)), body);
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="rankfold {}" tests="{}" skipped="{}" failures="{}" errors="{}">
{}</testsuite></testsuites>
)",
                     suite, checks.size(), counts[1], counts[2], counts[3], cases);
}

Outcome judge_at_most(const ConfidenceInterval& measured, double most) {
  // An exact tie must not hang on the last bit of a logarithm.
  const double limit = most + 1e-12;
  return measured.low > limit     ? Outcome::regression
         : measured.high <= limit ? Outcome::pass
                                  : Outcome::too_noisy;
}

Outcome judge_at_least(const ConfidenceInterval& measured, double least) {
  return judge_at_most({-measured.value, -measured.high, -measured.low}, -least);
}

Check check_step_time(std::string name, const ConfidenceInterval& ratio, double tolerance_percent,
                      bool is_of_main_part) {
  return {std::move(name), judge_at_most(ratio, 1 + tolerance_percent / 100),
          fmt::format("{} changed by {}; the tolerance is {} %.",
                      is_of_main_part ? "The main part's wall time" : "Step time", change_text(ratio),
                      tolerance_percent)};
}

std::string noise_advice(const Side& base, const Side& now, double tolerance_percent) {
  constexpr int most_runs = 100;
  if (base.run_count < 2 || now.run_count < 2)
    return fmt::format(" {} only one run; three a side would show the noise.",
                       base.run_count >= 2  ? "The new side has"
                       : now.run_count >= 2 ? "The base has"
                                            : "Each side has");
  const auto run_variance = [](const Side& side) {
    return side.log_step_us.variance * static_cast<double>(side.run_count);
  };
  const auto with_more = [&](const Side& side, int more) {
    const double count = static_cast<double>(side.run_count) + more;
    return Estimate{side.log_step_us.mean, run_variance(side) / count, count - 1};
  };
  const double base_noise = 100 * std::sqrt(run_variance(base));
  const double new_noise = 100 * std::sqrt(run_variance(now));
  const std::string noise = fmt::format(" {}: runs vary by {:.1f} % in the base and {:.1f} % in the new.",
                                        base_noise > 2 * new_noise   ? "The base is the noisy side"
                                        : new_noise > 2 * base_noise ? "The new side is the noisy one"
                                                                     : "Both sides are noisy",
                                        base_noise, new_noise);
  for (int more = 1; more <= most_runs; ++more) {
    if (judge_at_most(ConfidenceInterval::of_logarithm(with_more(now, more) - with_more(base, more)),
                      1 + tolerance_percent / 100) != Outcome::too_noisy)
      return fmt::format("{} About {} a side would decide.", noise, counted(more, "more run"));
  }
  return fmt::format("{} The change is so near the tolerance that {} more runs a side would not decide.",
                     noise, most_runs);
}

std::string change_text(const ConfidenceInterval& ratio) {
  const auto percent = [](double value) { return fmt::format("{:+.1f} %", 100 * (value - 1)); };
  if (!is_known(ratio.low)) return percent(ratio.value) + " (too few samples for an interval)";
  return fmt::format("{} ({} to {})", percent(ratio.value), percent(ratio.low), percent(ratio.high));
}

}  // namespace rankfold
