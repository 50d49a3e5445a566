#pragma once

#include <memory>

namespace rankfold {

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    release(handle);
  }
};

/// Owns a C library's handle and gives it back through `release`.
template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

}  // namespace rankfold
