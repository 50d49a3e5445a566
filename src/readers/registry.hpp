#pragma once

#include "readers/format.hpp"

namespace rankfold {

/// True for the files of any format, and for archives.
bool is_wanted_file(std::string_view name);

/// Asks every format. Throws InputError if the folder cannot be listed.
Claims claim_folder(Folder& folder);
/// The source for a file that was named on the command line, if it is one.
std::optional<Source> claim_file(const File& file);

bool is_archive(const Source& source);
/// For any source but an archive.
Captures open_source(const Source& source);

/// Lists what a usable input looks like, one format a line.
std::string describe_formats();

}  // namespace rankfold
