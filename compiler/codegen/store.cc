#include "compiler/codegen/store.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "compiler/errors.h"
#include "support/document.h"
#include "support/machine.h"

namespace matchstick::compiler {
namespace {

// After the contents, where neither the dynamic loader nor the CUDA driver looks.
std::string Trailer(const std::string& contents) {
  return absl::StrCat("\nmatchstick kernels, format 1: ", Digest(contents));
}

SetupError CannotWrite(const Path& path, const std::string& why) {
  return SetupError(absl::StrCat("Matchstick cannot write ", path.string(), ": ", why,
                                 ". Set MATCHSTICK_CACHE to a folder that you can write to."));
}

}  // namespace

extern "C" const char* matchstick_cache_folder() {
  thread_local std::string folder;
  folder = GetEnv("MATCHSTICK_CACHE", CacheFolder());
  return folder.c_str();
}

Path KernelFolder() {
  Path folder = std::filesystem::absolute(matchstick_cache_folder()) / "kernels";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw CannotWrite(folder, error.message());
  return folder;
}

void WriteWhole(const Path& path, const std::string& contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) throw CannotWrite(path, std::strerror(errno));
}

std::optional<std::string> ReadEntry(const Path& path) {
  static const size_t trailer = Trailer("").size();
  const std::string whole = ReadFile(path).value_or("");
  std::string contents = whole.substr(0, whole.size() - trailer);
  return whole.size() > trailer && whole.ends_with(Trailer(contents)) ? std::optional(std::move(contents))
                                                                      : std::nullopt;
}

void WriteEntry(const std::string& contents, const std::vector<Path>& paths) {
  const Scratch scratch;
  WriteWhole(scratch / "entry", contents + Trailer(contents));
  for (const Path& path : paths) {
    std::error_code error;
    std::filesystem::create_hard_link(scratch / "entry", scratch / "link", error);
    if (error) std::filesystem::copy_file(scratch / "entry", scratch / "link", error);
    if (!error) std::filesystem::rename(scratch / "link", path, error);
    if (error) throw CannotWrite(path, error.message());
  }
}

Scratch::Scratch() {
  std::string pattern = KernelFolder() / "building-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw CannotWrite(pattern, std::strerror(errno));
  path_ = pattern;
}

}  // namespace matchstick::compiler
