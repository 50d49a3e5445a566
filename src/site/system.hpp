#pragma once

#include <string>

namespace rankfold::site {

/// Also one in /proc, which has no size. Throws std::system_error.
std::string read_small_file(const std::string& path);
/// Of a shell command; empty if it cannot be run.
std::string output_of(const std::string& command);
/// Throws unless the shell command takes `input` and succeeds.
void feed_to(const std::string& command, std::string_view input);

}  // namespace rankfold::site
