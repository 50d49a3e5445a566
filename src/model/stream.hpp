#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace rankfold {

/// A kind of row that analyses can ask readers for.
enum class Stream : uint8_t {
  operations,
  transfers,
  links,
  steps,
  workers,
  functions,
  kernels,
  collectives,
  api_calls,
  launched_work,
  dispatches,
  marks,
  host_steps,
  frequencies,
  probed,
  memory_samples
};

class StreamSet {
 public:
  constexpr StreamSet(std::initializer_list<Stream> streams = {}) {
    for (const Stream stream : streams) bits_ |= 1U << static_cast<unsigned>(stream);
  }
  [[nodiscard]] bool has(Stream stream) const { return (bits_ >> static_cast<unsigned>(stream) & 1U) != 0; }
  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] std::vector<Stream> members() const {
    std::vector<Stream> streams;
    for (unsigned bit = 0; bits_ >> bit != 0; ++bit) {
      if (has(static_cast<Stream>(bit))) streams.push_back(static_cast<Stream>(bit));
    }
    return streams;
  }
  void add(StreamSet other) { bits_ |= other.bits_; }
  void remove(StreamSet other) { bits_ &= ~other.bits_; }
  void keep_only(StreamSet other) { bits_ &= other.bits_; }

 private:
  unsigned bits_ = 0;
};

constexpr StreamSet timeline_streams{Stream::kernels,       Stream::collectives, Stream::api_calls,
                                     Stream::launched_work, Stream::dispatches,  Stream::marks,
                                     Stream::host_steps,    Stream::frequencies};

constexpr StreamSet probe_streams{Stream::probed, Stream::memory_samples};

}  // namespace rankfold
