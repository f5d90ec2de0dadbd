// Running other programs, such as the C++ compiler.
#ifndef MATCHSTICK_COMPILER_CODEGEN_PROGRAMS_H_
#define MATCHSTICK_COMPILER_CODEGEN_PROGRAMS_H_

#include <string>
#include <vector>

namespace matchstick::compiler {

struct Ran {
  bool started = false;
  bool succeeded = false;
  std::string output;  // Or why it did not start.
};

// Runs the commands side by side. The process is not forked, since it may be large and have threads.
std::vector<Ran> RunPrograms(const std::vector<std::vector<std::string>>& commands);
// The cores that this process may use.
int UsableCores();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_PROGRAMS_H_
