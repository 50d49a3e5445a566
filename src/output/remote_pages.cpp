#include "output/remote_pages.hpp"

#include <fcntl.h>

#include <filesystem>

namespace rankfold {
namespace {

using Description = std::pair<ChunkInfo, uint32_t>;  // With the number of pages.

}  // namespace

void RemotePages::add(Bytes chunk_message) {
  const Chunk chunk = parse_chunk(chunk_message);
  Bytes description =
      pack(Description(chunk.info, static_cast<uint32_t>(chunk.pages.size() / pages::page_bytes)));
  chunks_.add({spool_.store(std::move(chunk_message)), std::move(description)});
}

void RemotePages::write(Communicator& processes, PageFile* file, const std::string& path) {
  auto chunks = chunks_.take();
  Bytes descriptions;
  for (auto& chunk : chunks) descriptions += std::exchange(chunk.second, {});
  std::vector<std::vector<pages::PageNumber>> places;
  for (const Bytes& offered : processes.gather(std::move(descriptions))) {
    std::vector<pages::PageNumber>& own = places.emplace_back();
    for (std::string_view rest = offered; !rest.empty();) {
      const auto [info, page_count] = wire::read<Description>(rest);
      own.push_back(file->place(info, page_count));
    }
  }
  const std::vector<pages::PageNumber> first_pages = scatter(processes, places);
  const std::string shared_path =
      broadcast(processes, processes.is_root() ? std::filesystem::absolute(path).string() : "");
  if (!chunks.empty()) {
    // Not MPI-IO, which gains nothing for separate writes, and takes a colon in a path for a file system's
    // name.
    if (!std::filesystem::exists(shared_path))
      throw std::runtime_error("cannot write " + shared_path +
                               "; with --parallel-write, every process must see the output");
    const OsFile shared(shared_path, O_WRONLY);
    for (size_t index = 0; index < chunks.size(); ++index) {
      Bytes message = std::exchange(chunks[index].first, {}).read();
      shared.write_at(pages::offset_of(first_pages[index]),
                      parse_chunk(message).moved_to(first_pages[index]));
    }
    shared.sync();
  }
  processes.gather({});
  // NFS shows what others wrote only once the file is opened again.
  if (processes.is_root()) const OsFile reopened(path, O_RDONLY);
}

}  // namespace rankfold
