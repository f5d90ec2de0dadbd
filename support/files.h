// Reading and writing files, with errors that name the file, the cause and the next step.
#ifndef MATCHSTICK_SUPPORT_FILES_H_
#define MATCHSTICK_SUPPORT_FILES_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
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

// A file descriptor, which is closed with the object. It is -1 where opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// An exclusive lock on a folder, which ends with the object or the process.
struct FolderLock {
  static absl::StatusOr<FolderLock> Acquire(const Path& folder);

  Descriptor descriptor;
};

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_FILES_H_
