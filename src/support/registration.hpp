#pragma once

/// The address of a constant that another file of this namespace defines as `extern const Type name{...}`.
/// It declares the constant in passing, so that registering one takes a single line and no header.
#define RANKFOLD_REGISTERED(Type, name) \
  [] {                                  \
    extern const Type name;             \
    return &(name);                     \
  }()
