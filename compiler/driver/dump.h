// Writes down a compilation for people to read, as `matchstick compile` shows it.
#ifndef MATCHSTICK_COMPILER_DRIVER_DUMP_H_
#define MATCHSTICK_COMPILER_DRIVER_DUMP_H_

#include <filesystem>
#include <functional>
#include <string>

#include "compiler/driver/function.h"

namespace matchstick::compiler {

struct Dump {
  void AddPass(const std::string& name, const std::function<std::string()>& text);
  // The guards, the fallbacks, the steps and the kernels. With an architecture, also their cubins.
  void AddOutcome(const Specialisation& compiled, int architecture) const;

  std::filesystem::path folder;  // It must exist. Without one, nothing is written.
  int passes = 0;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_DUMP_H_
