#pragma once

#include <memory>
#include <string>
#include <vector>

#include "input/folder.hpp"
#include "model/batches.hpp"
#include "model/issue.hpp"
#include "model/profile.hpp"

namespace rankfold {

/// The unit of work: files that one format claimed, or an archive.
struct Source {
  std::string format;
  std::string path;
  Listing contents;           // By base name.
  uint64_t weight_bytes = 0;  // What will be read, for balancing.

  static auto fields(auto& self) {
    return std::tie(self.format, self.path, self.contents.files, self.contents.folders, self.weight_bytes);
  }
};

/// What the formats made of one folder.
struct Claims {
  std::vector<Source> sources;
  /// Starts as every subfolder. A format removes those that it accounts for, raw data above all.
  std::set<std::string, std::less<>> folders_to_visit;
};

struct ReadRequest {
  StreamSet streams;
  Symbols& symbols;
  BatchSink& sink;
  Issues& issues;
};

/// One process's profile: an identity, read up front, and rows, read only if it is chosen.
class Capture {
 public:
  virtual ~Capture() = default;
  /// A hint that read() comes soon.
  virtual void prefetch() const {}
  /// Reports damage as issues, never as an InputError.
  virtual void read(const ReadRequest& request) = 0;

  RankProfile profile;
  Issues identity_issues;
  uint64_t weight_bytes = 0;
};

using Captures = std::vector<std::shared_ptr<Capture>>;

/// A profiler's output. All three functions are called from many threads.
struct Format {
  std::string_view name;
  std::string_view looks_like;  // For the message that nothing was found.
  NameFilter wants_file;
  void (*claim)(Folder& folder, Claims& claims);
  Captures (*open)(const Source& source);
};

}  // namespace rankfold
