#pragma once

#include <zlib.h>

#include <map>
#include <string>

#include "model/rank_set.hpp"
#include "support/handle.hpp"

namespace rankfold::timeline {

/// Writes Chrome's trace format as it comes, with a process for each rank. Texts named `json` are JSON
/// already.
class ChromeTrace {
 public:
  ChromeTrace(const std::string& path, bool is_compressed);

  void add_process(Rank rank, std::string_view name);
  /// The thread of that name in the rank's process. Threads are shown in the order of their `order`.
  int lane(Rank rank, const std::string& name, int order);
  void add_slice(Rank rank, int lane, std::string_view category, std::string_view name_json, double start_us,
                 double end_us, std::string_view arguments_json = "{}");
  void add_counter(Rank rank, std::string_view name, double time_us, double value);

  /// A moment within a slice.
  struct Anchor {
    Rank rank;
    int lane;
    double time_us;
  };
  void add_arrow(const Anchor& from, const Anchor& to);
  void finish(std::string_view facts_json);

  uint64_t slice_count = 0;
  uint64_t arrow_count = 0;

 private:
  void add_event(std::string_view json);
  void write(std::string_view text);

  std::string path_;
  Handle<gzFile_s, gzclose> file_;
  bool has_events_ = false;
  std::map<std::pair<Rank, std::string>, int> lanes_;
};

}  // namespace rankfold::timeline
