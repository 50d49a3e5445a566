#pragma once

#include "readers/format.hpp"

namespace rankfold::otf2 {

/// The ranks of a source's share. Its files are the anchor, the definitions and, in an archive, "NAME/N.evt".
Captures open_share(const Source& source, const ReadOptions& options);

}  // namespace rankfold::otf2
