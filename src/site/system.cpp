#include "site/system.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "support/handle.hpp"
#include "support/os_file.hpp"

namespace rankfold::site {
namespace {

std::string read_to_end(std::FILE* stream) {
  constexpr size_t most_bytes = size_t{1} << 26;
  std::string text;
  std::array<char, 4096> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), stream)) {
    if (text.append(block.data(), count).size() > most_bytes)
      throw std::length_error("a text is over the limit of 64 MiB");
  }
  return text;
}

}  // namespace

std::string read_small_file(const std::string& path) {
  const Handle<std::FILE, std::fclose> file(std::fopen(path.c_str(), "re"));
  if (!file) throw_errno("read", path);
  return read_to_end(file.get());
}

std::string output_of(const std::string& command) {
  const Handle<std::FILE, ::pclose> pipe(::popen(command.c_str(), "re"));
  return pipe ? read_to_end(pipe.get()) : "";
}

void feed_to(const std::string& command, std::string_view input) {
  Handle<std::FILE, ::pclose> pipe(::popen(command.c_str(), "we"));
  if (!pipe) throw_errno("run", command);
  std::signal(SIGPIPE, SIG_IGN);  // Its exit status says more.
  std::fwrite(input.data(), 1, input.size(), pipe.get());
  if (::pclose(pipe.release()) != 0) throw std::runtime_error(command + " failed");
}

}  // namespace rankfold::site
