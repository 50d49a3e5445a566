#include "report/links.hpp"

#include <fmt/format.h>

#include <cmath>

#include "report/page_table.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

struct PageLink {
  int64_t source;
  int64_t destination;
  OwnedText transport;
  double size_bytes;
  double time_us;
  double slowness = unknown;
};

/// Likes are found around each link's own size, so that none is parted from its equals by a boundary.
void compare_with_likes(const std::vector<PageLink*>& links) {
  constexpr size_t least_likes = 3;  // Two may be the directions of one link.
  std::map<int, std::vector<double>> paces_by_size;
  const auto size_class = [](const PageLink& link) {
    return static_cast<int>(std::floor(2 * std::log2(link.size_bytes)));
  };
  for (const PageLink* link : links) {
    for (const int near : {-1, 0, 1})
      paces_by_size[size_class(*link) + near].push_back(link->time_us / link->size_bytes);
  }
  std::map<int, double> usual_paces;
  for (auto& [size, paces] : paces_by_size)
    usual_paces[size] = paces.size() < least_likes ? unknown : lower_median(std::move(paces));
  for (PageLink* link : links)
    link->slowness = link->time_us / link->size_bytes / usual_paces[size_class(*link)];
}

}  // namespace

std::string links_json(const StoredResult& result) {
  constexpr double least_telling_bytes = 64e3;  // Below it, latency sets the time.
  constexpr size_t slowest_count = 2000;
  std::vector<PageLink> links;
  result.query(fmt::format("SELECT src_rank, dst_rank, transport, size_bytes, time_us FROM ({}) WHERE "
                           "src_rank != dst_rank ORDER BY size_bytes DESC, 1, 2",
                           result.query_of(views::link)),
               [&](const SqlRow& row) {
                 links.push_back({row.integer(0), row.integer(1), owned(row.text(2)), row.real_or(3, unknown),
                                  row.real_or(4, unknown)});
               });
  std::map<OwnedText, std::vector<PageLink*>> by_transport;
  for (PageLink& link : links) {
    if (link.size_bytes >= least_telling_bytes && link.time_us > 0 && std::isfinite(link.size_bytes))
      by_transport[link.transport].push_back(&link);
  }
  for (auto& [transport, own] : by_transport) compare_with_likes(own);
  if (links.size() > most_page_links) {
    sort_items(std::span(links).subspan(most_page_links - slowest_count),
               [](const PageLink& a, const PageLink& b) {
                 return known_or(a.slowness, 0) > known_or(b.slowness, 0);
               });
    links.resize(most_page_links);
  }
  PageTable table({"src_rank", "dst_rank", "transport", "size_bytes", "time_us", "slowness"});
  for (const PageLink& link : links)
    table.add({link.source, link.destination, link.transport, link.size_bytes, link.time_us, link.slowness});
  return table.json();
}

}  // namespace rankfold
