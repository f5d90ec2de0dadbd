// The compiler's errors. They are exceptions, since they pass through LibTorch and the function that is being traced.
#ifndef MATCHSTICK_COMPILER_ERRORS_H_
#define MATCHSTICK_COMPILER_ERRORS_H_

#include <stdexcept>

namespace matchstick::compiler {

// The program is wrong: eager would raise too.
struct ShapeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The machine lacks something, such as a C++ compiler or a driver. The message names the next step.
struct SetupError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A rule does not cover this use of an op. Whoever asked falls back to LibTorch.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A bug of ours.
struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ERRORS_H_
