#include "support/memory.hpp"

#include <malloc.h>

namespace rankfold {

void release_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace rankfold
