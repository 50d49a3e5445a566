#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rankfold::site {

/// The texts in jobs/templates or jobs/machines, by file name. They are built into the program, and a site's
/// own files in the installed folder of that name replace or add to them.
std::map<std::string, std::string> job_files(std::string_view folder);

/// The texts of the files in a folder that have this extension, by file name. None if there is no such
/// folder.
std::map<std::string, std::string> texts_in(const std::string& folder, std::string_view extension);

}  // namespace rankfold::site
