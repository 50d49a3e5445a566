#include "study/gates/gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace rankfold {
namespace {

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  constexpr std::array names{"pass", "too_noisy", "regression", "not_comparable"};
  return names.at(static_cast<size_t>(outcome));
}

Outcome Gate::outcome() const {
  Outcome worst = Outcome::pass;
  for (const Check& check : checks) worst = std::max(worst, check.outcome);
  return worst;
}

std::string Gate::junit(std::string_view suite) const {
  constexpr std::array elements{"system-out", "skipped", "failure", "error"};
  std::array<int, elements.size()> counts{};
  std::string cases;
  for (const auto& [name, outcome, detail] : checks) {
    const auto index = static_cast<size_t>(outcome);
    ++counts.at(index);
    cases += fmt::format("<testcase classname=\"rankfold.{0}\" name=\"{1}\"><{2}{3}>{4}</{2}></testcase>\n",
                         suite, xml_text(name), elements.at(index),
                         outcome == Outcome::pass ? "" : fmt::format(" message=\"{}\"", xml_text(detail)),
                         xml_text(detail));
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

Check check_step_time(std::string name, const ConfidenceInterval& ratio, double tolerance_percent) {
  return {
      std::move(name), judge_at_most(ratio, 1 + tolerance_percent / 100),
      fmt::format("Step time changed by {}; the tolerance is {} %.", change_text(ratio), tolerance_percent)};
}

std::string change_text(const ConfidenceInterval& ratio) {
  const auto percent = [](double value) { return fmt::format("{:+.1f} %", 100 * (value - 1)); };
  if (!is_known(ratio.low)) return percent(ratio.value) + " (too few samples for an interval)";
  return fmt::format("{} ({} to {})", percent(ratio.value), percent(ratio.low), percent(ratio.high));
}

}  // namespace rankfold
