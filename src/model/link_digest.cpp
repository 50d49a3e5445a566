#include "model/link_digest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

bool names_a_statistic(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return false;
  const std::string_view ending = name.substr(dash + 1);
  return ending == "total" || ending == "middle" || ending.starts_with("top") || ending.starts_with("bottom");
}

}  // namespace

void LinkDigest::add(const Link& link, double bandwidth_gb_per_s) {
  if (link.name != last_name_) {
    const Text name = symbols_[link.name];
    last_name_ = link.name;
    last_kind_ = !name || names_a_statistic(*name) ? no_symbol : symbols_.intern(kind_of_(*name));
  }
  if (last_kind_ == no_symbol) {
    batcher_.add(link);
    return;
  }
  const double bandwidth = known_or(bandwidth_gb_per_s, known_or(quotient(link.size_mb, link.transit_ms), 0));
  samples_[{last_kind_, link.step, link.group, link.source, link.destination}].push_back({bandwidth, link});
}

void LinkDigest::reduce(std::string_view kind, std::vector<Sample>& samples) {
  sort_items(samples,
             [](const Sample& a, const Sample& b) { return a.bandwidth_gb_per_s > b.bandwidth_gb_per_s; });
  const auto emit = [&](std::string_view statistic, Link link) {
    link.operation = link.name;
    link.name = symbols_.intern(fmt::format("{}-{}", kind, statistic));
    batcher_.add(link);
  };
  emit("top1", samples.front().link);
  emit("middle", samples[samples.size() / 2].link);
  for (size_t place = 1; place <= std::min<size_t>(3, samples.size()); ++place) {
    emit(fmt::format("bottom{}", place), samples[samples.size() - place].link);
  }
  Link total = samples.front().link;
  total.name = no_symbol;
  total.size_mb = total.transit_ms = unknown;
  for (const Sample& sample : samples) {
    accumulate(total.size_mb, sample.link.size_mb);
    accumulate(total.transit_ms, sample.link.transit_ms);
  }
  emit("total", total);
}

uint64_t LinkDigest::finish() {
  for (auto& [key, samples] : samples_) reduce(symbols_[std::get<0>(key)].value_or(""), samples);
  return batcher_.flush();
}

}  // namespace rankfold
