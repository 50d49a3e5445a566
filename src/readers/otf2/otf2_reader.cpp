#include "readers/otf2/otf2_reader.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "input/folder.hpp"
#include "model/issue.hpp"
#include "support/text.hpp"

namespace rankfold::otf2 {

Reader::Reader(const std::string& anchor_path) {
  // Without one, the library prints each error at every level of its stack.
  [[maybe_unused]] static const auto printer =
      OTF2_Error_RegisterCallback([](void*, const char*, uint64_t, const char*, OTF2_ErrorCode code,
                                     const char*, va_list) { return code; },
                                  nullptr);
  require_whole(anchor_path);
  handle_.reset(OTF2_Reader_Open(anchor_path.c_str()));
  if (!handle_) throw InputError("it is no anchor file that this version of the OTF2 library can read");
  check(OTF2_Reader_SetSerialCollectiveCallbacks(handle()));
}

void Reader::check(OTF2_ErrorCode status) {
  if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  if (status != OTF2_SUCCESS)
    throw InputError(fmt::format("the OTF2 library says: {}", OTF2_Error_GetDescription(status)));
}

void Reader::require_whole(const std::string& path) {
  try {
    const FileReader file(disk_file(path));
    std::array<char, 3> end{};
    const std::string_view last(end.data(),
                                file.read_at(file.size() - std::min<uint64_t>(file.size(), end.size()), end));
    if (last.find("\x02\x01") == std::string_view::npos) throw InputError("the file is cut short");
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", base_name(path), error.what()));
  }
}

}  // namespace rankfold::otf2
