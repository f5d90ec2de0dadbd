// Built kernels on disk. An entry appears whole or not at all, and ends in a checksum, so processes may share the
// folder and a damaged entry is only a miss.
#ifndef MATCHSTICK_COMPILER_CODEGEN_STORE_H_
#define MATCHSTICK_COMPILER_CODEGEN_STORE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace matchstick::compiler {

std::string Fingerprint(const std::string& text);

// Below $MATCHSTICK_CACHE, or else the user's cache folder. It is made if it is missing.
std::filesystem::path KernelFolder();
std::optional<std::string> ReadEntry(const std::filesystem::path& path);
// The paths share one file.
void WriteEntry(const std::string& contents, const std::vector<std::filesystem::path>& paths);

// These throw SetupError.
std::string ReadWhole(const std::filesystem::path& path);
void WriteWhole(const std::filesystem::path& path, const std::string& contents);

// A folder in the cache that is removed with this object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_STORE_H_
