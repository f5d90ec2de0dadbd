// Where the user's C++ is, for errors that arise while it is being traced.
#ifndef MATCHSTICK_COMPILER_DRIVER_USER_LINE_H_
#define MATCHSTICK_COMPILER_DRIVER_USER_LINE_H_

#include <string>

namespace matchstick::compiler {

// "file:line" of the innermost frame that is neither LibTorch's nor ours, or "" without addr2line or debug information.
std::string UserLine();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_USER_LINE_H_
