#include "minifier/sandbox/scratch.h"

#include <cstdlib>

#include "re2/re2.h"
#include "support/machine.h"

namespace matchstick {
namespace {

constexpr const char* kScratchName = "matchstick-scratch-";

// Sockets and the names of kernels go below it, and each has a limit.
bool IsPlainPath(const Path& path) {
  return path.native().size() <= 200 && RE2::FullMatch(path.native(), R"([\w/.+-]+)");
}

}  // namespace

Path MakeScratch(const Path& wanted, bool may_move) {
  RemoveScratch(wanted);
  if (!may_move || IsPlainPath(wanted)) return wanted;
  const Path temporary = GetEnv("TMPDIR", "/tmp");
  std::string moved = (IsPlainPath(temporary) ? temporary : "/tmp") / (kScratchName + std::string("XXXXXX"));
  if (mkdtemp(moved.data()) == nullptr) return wanted;
  std::error_code error;
  std::filesystem::create_directories(wanted.parent_path(), error);
  std::filesystem::create_directory_symlink(moved, wanted, error);
  if (error) RemoveTree(moved);
  return error ? wanted : Path(moved);
}

void RemoveScratch(const Path& wanted) {
  std::error_code no_link;
  const Path moved = std::filesystem::read_symlink(wanted, no_link);
  if (moved.filename().native().starts_with(kScratchName)) RemoveTree(moved);
  RemoveTree(wanted);
}

}  // namespace matchstick
