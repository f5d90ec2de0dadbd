// Built kernels on disk. An entry appears whole or not at all, and ends in a checksum, so processes may share the
// folder and a damaged entry is only a miss.
#ifndef MATCHSTICK_COMPILER_CODEGEN_STORE_H_
#define MATCHSTICK_COMPILER_CODEGEN_STORE_H_

#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace matchstick::compiler {

// $MATCHSTICK_CACHE, or else the user's cache folder. Python asks too, so it has a C name. The next call overwrites it.
extern "C" const char* matchstick_cache_folder();
// Below that. It is made if it is missing.
Path KernelFolder();
std::optional<std::string> ReadEntry(const Path& path);
// The paths share one file.
void WriteEntry(const std::string& contents, const std::vector<Path>& paths);

// Throws SetupError.
void WriteWhole(const Path& path, const std::string& contents);

// A folder in the cache that is removed with this object.
class Scratch {
 public:
  Scratch();
  ~Scratch() { RemoveTree(path_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Path operator/(const std::string& name) const { return path_ / name; }

 private:
  Path path_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_STORE_H_
