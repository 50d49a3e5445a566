#include "readers/format.hpp"

#include <fmt/format.h>

namespace rankfold {

Lack Capture::lack_of(Stream timeline_stream) const {
  const auto lack = [](const char* subject, const char* remedy) {
    return Lack{subject, fmt::format("so the modes that read this give no rows; {}", remedy), false};
  };
  switch (timeline_stream) {
    case Stream::timeline_messages:
    case Stream::peer_messages:
      return lack("communication in a timeline", "it needs a trace of a job that communicates");
    case Stream::marks:
      return lack("ranges", "mark the code with record_function, NVTX or ROCTX");
    case Stream::modules:
      return lack("modules", "profile with with_stack=True, or put a range around each layer");
    case Stream::runtime_calls:
      return lack("calls of a device's runtime", "it needs a trace of CUDA or HIP");
    case Stream::frequencies:
      return lack("clock frequencies", "only Ascend's profilers record them");
    default:
      return lack("device timeline", "it needs a trace with kernels");
  }
}

}  // namespace rankfold
