#pragma once

#include "synth/recording.hpp"

namespace rankfold::synth {

/// The recording as PyTorch's profiler writes it on a CUDA device.
void write_kineto_trace(const Recording& recording, const std::string& path);

}  // namespace rankfold::synth
