#pragma once

namespace rankfold {

/// Hands freed memory back to the system. The allocator keeps small blocks, which large ones cannot use.
void release_freed_memory();

}  // namespace rankfold
