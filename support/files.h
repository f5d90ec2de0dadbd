// Reading and writing files, with errors that name the file, the cause and the next step.
#ifndef MATCHSTICK_SUPPORT_FILES_H_
#define MATCHSTICK_SUPPORT_FILES_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/status/statusor.h"

namespace matchstick {

using Path = std::filesystem::path;

absl::Status CannotWrite(const Path& path, std::error_code cause);

// Reads at most `limit` bytes from the start of the file.
absl::StatusOr<std::string> ReadFile(const Path& path, int64_t limit = std::numeric_limits<int64_t>::max());
// Replaces the file in one step: whatever happens, it holds either the old or the new text.
absl::Status WriteFile(const Path& path, std::string_view text);
absl::Status AppendToFile(const Path& path, std::string_view text);
absl::Status MakeFolder(const Path& path);
absl::Status Move(const Path& from, const Path& to);
// Gives the file a second name, or copies it where the file system cannot.
absl::Status LinkOrCopy(const Path& from, const Path& to);
bool Exists(const Path& path);
void RemoveTree(const Path& path);
// The folder's entries by name; none if it is missing.
std::vector<Path> ListFolder(const Path& folder);

// An exclusive lock on a folder, which ends with the object or the process.
class FolderLock {
 public:
  static absl::StatusOr<FolderLock> Acquire(const Path& folder);
  FolderLock(FolderLock&& other) noexcept;
  FolderLock& operator=(FolderLock&&) = delete;
  ~FolderLock();

 private:
  explicit FolderLock(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_FILES_H_
