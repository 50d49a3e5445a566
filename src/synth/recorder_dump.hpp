#pragma once

#include <string>

#include "synth/hung_job.hpp"

namespace rankfold::synth {

/// The rank's dump, pickled as PyTorch's flight recorder does for NCCL.
std::string recorder_dump(const HungJob& job, Rank rank);

}  // namespace rankfold::synth
