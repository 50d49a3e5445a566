#include "readers/trace/kineto_outline.hpp"

#include <algorithm>
#include <array>

#include "readers/trace/kineto_fields.hpp"
#include "support/text.hpp"

namespace rankfold::kineto {
namespace {

void add_event(Json& event, Outline& outline) {
  if (!event.is_object()) return event.skip();
  std::string_view category;
  std::string_view process;
  std::string_view start;
  std::string_view rank;
  std::optional<int64_t> device;
  event.for_each_field([&](std::string_view key, Json& value) {
    if (equal_ignoring_case(key, "cat")) category = value.text();
    if (equal_ignoring_case(key, "pid")) process = value.text();
    if (equal_ignoring_case(key, "ts")) start = value.text();
    if (!equal_ignoring_case(key, "args") || !value.is_object()) return value.skip();
    value.for_each_field([&](std::string_view name, Json& argument) {
      // NCCL's own argument is called "Rank".
      name == "rank"                        ? void(rank = argument.text())
      : equal_ignoring_case(name, "device") ? void(device = argument.integer())
                                            : argument.skip();
    });
  });
  if (outline.first_ns <= 0) outline.first_ns = nanoseconds_in(start);
  if (const auto label = rank_label(process, rank); !label.empty() && !outline.labels.contains(label))
    outline.labels.emplace(label);
  if (device >= 0 && device <= INT32_MAX && equal_ignoring_case(category, "kernel"))
    ++outline.kernel_counts[static_cast<int32_t>(device.value_or(0))];
}

class OutlineBatch final : public ElementBatch {
 public:
  explicit OutlineBatch(Outline& whole) : whole_(whole) {}

  void read(Json& element) override { add_event(element, own_); }
  void pass_on() override {
    if (whole_.first_ns <= 0) whole_.first_ns = own_.first_ns;
    whole_.labels.merge(own_.labels);
    for (const auto& [device, count] : own_.kernel_counts) whole_.kernel_counts[device] += count;
  }

 private:
  Outline& whole_;
  Outline own_;
};

}  // namespace

std::unique_ptr<ElementBatch> Outline::make_batch() { return std::make_unique<OutlineBatch>(*this); }

std::map<std::string, int64_t> Outline::ranks() const {
  const auto place_of = [](const std::string& label) {
    const auto number_after = [&](std::string_view axis) {
      const size_t start = std::min(label.find(axis), label.size() - axis.size()) + axis.size();
      return parse_integer(label.substr(start, label.find('-', start) - start)).value_or(0);
    };
    return std::array{number_after("PP"), number_after("DP"), number_after("TP")};
  };
  std::map<std::string, int64_t> ranks;
  std::multimap<std::array<int64_t, 3>, std::string> by_place;
  for (const std::string& label : labels)
    all_digits(label) ? void(ranks[label] = parse_integer(label).value_or(INT32_MAX))
                      : void(by_place.emplace(place_of(label), label));
  for (const auto& [place, label] : by_place) ranks.emplace(label, std::ssize(ranks));
  return ranks;
}

}  // namespace rankfold::kineto
