#pragma once

#include "input/folder.hpp"
#include "model/issue.hpp"

namespace rankfold {

bool is_archive_name(std::string_view name);

/// Reads an archive once, from end to end, and stages its wanted members in `spool`. Members'
/// paths only name nodes of the returned tree: nothing is ever created under them.
/// Damage is added to `issues`, and costs only the members that it reaches.
std::unique_ptr<Folder> stage_archive(const File& archive, NameFilter wanted, const Spool& spool,
                                      Issues& issues);

}  // namespace rankfold
