#include "compiler/codegen/store.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/uuid/name_generator_sha1.hpp"
#include "boost/uuid/uuid_io.hpp"
#include "compiler/errors.h"

namespace matchstick::compiler {
namespace {

namespace fs = std::filesystem;

// After the contents, where neither the dynamic loader nor the CUDA driver looks.
std::string Trailer(const std::string& contents) {
  return absl::StrCat("\nmatchstick kernels, format 1: ", Fingerprint(contents));
}

SetupError CannotWrite(const fs::path& path, const std::string& why) {
  return SetupError(absl::StrCat("Matchstick cannot write ", path.string(), ": ", why,
                                 ". Set MATCHSTICK_CACHE to a folder that you can write to."));
}

}  // namespace

std::string Fingerprint(const std::string& text) {
  const boost::uuids::name_generator_sha1 digest(boost::uuids::ns::oid());
  return absl::StrReplaceAll(boost::uuids::to_string(digest(text)), {{"-", ""}});
}

fs::path KernelFolder() {
  const auto variable = [](const char* name) {
    return fs::path(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  fs::path folder = variable("MATCHSTICK_CACHE");
  if (folder.empty())
    folder =
        (variable("XDG_CACHE_HOME").empty() ? variable("HOME") / ".cache" : variable("XDG_CACHE_HOME")) / "matchstick";
  folder = fs::absolute(folder / "kernels");
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw CannotWrite(folder, error.message());
  return folder;
}

std::string ReadWhole(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void WriteWhole(const fs::path& path, const std::string& contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) throw CannotWrite(path, std::strerror(errno));
}

std::optional<std::string> ReadEntry(const fs::path& path) {
  static const size_t trailer = Trailer("").size();
  const std::string whole = ReadWhole(path);
  std::string contents = whole.substr(0, whole.size() - trailer);
  return whole.size() > trailer && whole.ends_with(Trailer(contents)) ? std::optional(std::move(contents))
                                                                      : std::nullopt;
}

void WriteEntry(const std::string& contents, const std::vector<fs::path>& paths) {
  const Scratch scratch;
  WriteWhole(scratch / "entry", contents + Trailer(contents));
  for (const fs::path& path : paths) {
    std::error_code error;
    fs::create_hard_link(scratch / "entry", scratch / "link", error);
    if (error) fs::copy_file(scratch / "entry", scratch / "link", error);
    if (!error) fs::rename(scratch / "link", path, error);
    if (error) throw CannotWrite(path, error.message());
  }
}

Scratch::Scratch() {
  std::string pattern = KernelFolder() / "building-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw CannotWrite(pattern, std::strerror(errno));
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace matchstick::compiler
