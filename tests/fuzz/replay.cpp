#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "fuzz/readers_fuzz.hpp"

/// Runs the fuzz target on each file of a folder, whole and cut short, without libFuzzer.
int main(int count, char** words) {
  int replayed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(count > 1 ? words[1] : ".")) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string input{std::istreambuf_iterator<char>(file), {}};
    for (size_t eighths = 1; eighths <= 8; ++eighths) {
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size() * eighths / 8);
    }
    ++replayed;
  }
  std::cout << "replayed " << replayed << " inputs\n";
  return replayed > 0 ? 0 : 1;
}
