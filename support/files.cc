#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace matchstick {
namespace {

std::error_code LastError() { return {errno, std::generic_category()}; }

std::error_code Write(const Path& path, std::string_view text, std::ios::openmode mode) {
  std::ofstream file(path, std::ios::binary | mode);
  file << text;
  file.close();
  return file ? std::error_code() : LastError();
}

}  // namespace

absl::Status CannotWrite(const Path& path, std::error_code cause) {
  const bool full = cause.value() == ENOSPC || cause.value() == EDQUOT || cause.value() == EFBIG;
  const std::string message = absl::StrCat("cannot write ", path.string(), ": ", cause.message(), ". ");
  if (full) return absl::ResourceExhaustedError(message + "Free some space and run the same command again.");
  return absl::PermissionDeniedError(message + "Choose a folder that you can write to, with --out.");
}

absl::StatusOr<std::string> ReadFile(const Path& path, int64_t limit) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (!error) {
    std::string text(std::min(size, limit), '\0');
    if (std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(text.size()))) return text;
    error = LastError();
  }
  return absl::NotFoundError(absl::StrCat("cannot read ", path.string(), ": ", error.message(), ". Check the path."));
}

absl::Status WriteFile(const Path& path, std::string_view text) {
  const Path partial = absl::StrCat(path.string(), ".", getpid(), ".partial");
  std::error_code error = Write(partial, text, std::ios::trunc);
  if (!error) std::filesystem::rename(partial, path, error);
  if (!error) return absl::OkStatus();
  RemoveTree(partial);
  return CannotWrite(path, error);
}

absl::Status AppendToFile(const Path& path, std::string_view text) {
  const std::error_code error = Write(path, text, std::ios::app);
  return error ? CannotWrite(path, error) : absl::OkStatus();
}

absl::Status MakeFolder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? CannotWrite(path, error) : absl::OkStatus();
}

absl::Status Move(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  return error ? CannotWrite(to, error) : absl::OkStatus();
}

absl::Status LinkOrCopy(const Path& from, const Path& to) {
  if (Exists(to)) return absl::OkStatus();
  std::error_code error;
  std::filesystem::create_hard_link(from, to, error);
  if (error) std::filesystem::copy_file(from, to, error);
  if (!error) return absl::OkStatus();
  RemoveTree(to);
  return CannotWrite(to, error);
}

bool Exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

void RemoveTree(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::vector<Path> ListFolder(const Path& folder) {
  std::error_code ignored;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) entries.push_back(entry.path());
  std::sort(entries.begin(), entries.end());
  return entries;
}

absl::StatusOr<FolderLock> FolderLock::Acquire(const Path& folder) {
  FolderLock lock = {Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  if (lock.descriptor.get() < 0) return CannotWrite(folder, LastError());
  // Some network file systems have no locks. Only a lock that is really held is a reason to stop.
  if (flock(lock.descriptor.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::FailedPreconditionError(absl::StrCat("another process is working in ", folder.string(),
                                                      ". Wait for it to end, or stop it, and try again."));
  }
  return lock;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace matchstick
