#pragma once

#include <string_view>

#include "input/folder.hpp"
#include "model/issue.hpp"

namespace rankfold {

constexpr size_t head_bytes = size_t{1} << 16;

/// Which members could matter.
struct MemberFilter {
  NameFilter wants_name;
  bool (*is_worth_a_look)(std::string_view path);  // For the others,
  bool (*wants_start)(const File& first_bytes);    // by up to head_bytes of them.
};

bool is_archive_name(std::string_view name);

/// Reads an archive once, from end to end, and stages its wanted members in `spool`. Members'
/// paths only name nodes of the returned tree: nothing is ever created under them.
/// Damage is added to `issues`, and costs only the members that it reaches.
std::unique_ptr<Folder> stage_archive(const File& archive, const MemberFilter& wanted, const Spool& spool,
                                      Issues& issues);

}  // namespace rankfold
