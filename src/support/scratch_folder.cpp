#include "support/scratch_folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "support/os_file.hpp"

namespace rankfold {

ScratchFolder::ScratchFolder() : path_(scratch_folder() + "/rankfold-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("create", path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace rankfold
