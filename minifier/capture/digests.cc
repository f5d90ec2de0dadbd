#include "minifier/capture/digests.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "support/machine.h"
#include "support/programs.h"
#include "support/text.h"

namespace matchstick {
namespace {

// Each command's arguments stay well within what the system allows.
constexpr size_t kFilesACommand = 400;

std::vector<std::vector<std::string>> DigestCommands(const std::vector<Path>& files) {
  const size_t side_by_side = std::min<size_t>(files.size(), std::min(AvailableCores(), 8));
  std::vector<std::vector<std::string>> commands(std::max(side_by_side, files.size() / kFilesACommand),
                                                 std::vector<std::string>{"sha256sum", "--"});
  for (size_t i = 0; i < files.size(); ++i) commands[i % commands.size()].push_back(files[i]);
  return commands;
}

}  // namespace

absl::Status CheckDigests(const Path& data, absl::FunctionRef<bool(const std::string& blob)> wanted) {
  static const LazyRE2 kName = {R"([\da-f]{24}\.bin)"};
  static const LazyRE2 kLine = {R"(\\?([\da-f]{24})[\da-f]{40} .*([\da-f]{24})\.bin)", RE2::Latin1};
  std::vector<Path> files = ListFolder(data);
  std::erase_if(files, [&](const Path& file) {
    return !RE2::FullMatch(file.filename().string(), *kName) || !wanted(file.stem());
  });
  for (const ProgramResult& result : RunPrograms(DigestCommands(files))) {
    if (!result.succeeded) {
      return absl::UnavailableError(absl::StrCat("cannot check the files in ", data.string(), ": ",
                                                 OneLine(result.errors, 300),
                                                 ". They must be readable, and sha256sum must be on PATH."));
    }
    for (const absl::string_view line : absl::StrSplit(result.output, '\n')) {
      std::string digest;
      std::string name;
      if (!RE2::FullMatch({line.data(), line.size()}, *kLine, &digest, &name) || digest == name) continue;
      return absl::DataLossError(
          absl::StrCat((data / name).string(),
                       ".bin is damaged: its bytes are not those that were recorded. Restore it, "
                       "or capture the failure again with `matchstick run`."));
    }
  }
  return absl::OkStatus();
}

}  // namespace matchstick
