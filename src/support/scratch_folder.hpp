#pragma once

#include <string>

namespace rankfold {

/// A new folder in $TMPDIR, for a library that reads only named files. It goes with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace rankfold
