#include "minifier/cli/stored_fixes.h"

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/programs.h"

namespace matchstick {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredFix, name, line, reason, repro)

absl::StatusOr<StoredFixes> ReadFixes(const Path& path) {
  StoredFixes stored;
  ASSIGN_OR_RETURN(stored.file.text, ReadFile(path));
  const ProgramResult read = RunPrograms({{Python(), "-m", "matchstick.fix_entries", path}})[0];
  if (!read.succeeded) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read ", path.string(), ": ",
                     PrintableLine(std::string(absl::StripAsciiWhitespace(read.errors)), kMessageWidth),
                     ". Mend it, or move it away."));
  }
  int format = 0;
  RETURN_IF_ERROR(ReadJson(read.output, [&](const nlohmann::json& json) {
    json.at("format").get_to(format);
    json.at("functions").get_to(stored.file.functions);
    json.at("entries").get_to(stored.entries);
  }));
  if (format > kFormat)
    return absl::FailedPreconditionError(path.string() + " is from a newer Matchstick. Upgrade this one.");
  if (format < 1) {
    return absl::AlreadyExistsError(
        absl::StrCat(path.string(), " was not written by `matchstick fix`, which never changes a file of yours. ",
                     "Move it away, or name another with MATCHSTICK_FIXES."));
  }
  return stored;
}

absl::StatusOr<int> StaleFixesCommand(const Options& options) {
  const Path path = options.inputs[0];
  if (options.inputs.size() > 1) return UsageError("--stale takes one file of fixes, and no program");
  if (!Exists(path))
    return absl::NotFoundError(path.string() + " does not exist. `matchstick fix -- python train.py` writes one.");
  ASSIGN_OR_RETURN(const StoredFixes stored, ReadFixes(path));
  int stale = 0;
  int unknown = 0;
  for (const StoredFix& entry : stored.entries) {
    Options verifying = options;
    verifying.inputs = {path.parent_path() / entry.repro};
    verifying.git_bisect = true;  // Its status then tells a repro that passes from one that fails in another way.
    const absl::StatusOr<int> status =
        entry.repro.empty() ? absl::NotFoundError("it has no repro") : VerifyCommand(verifying);
    if (absl::IsCancelled(status.status())) return status.status();
    const bool told = status.ok() && *status <= 1;
    stale += static_cast<int>(told && *status == 0);
    unknown += static_cast<int>(!told);
    const std::string why_not = status.ok() ? Console().summary() : std::string(status.status().message());
    const std::string verdict = !told          ? "cannot tell: " + why_not
                                : *status == 0 ? "can go: its repro passes"
                                               : "is still needed";
    std::cout << PrintableLine(
                     absl::StrCat(entry.name, ", at line ", entry.line, ", ", verdict, " (", entry.reason, ")"),
                     kMessageWidth)
              << std::endl;
  }
  return Console().Finish(
      unknown > 0 ? kNotChecked : 0,
      absl::StrCat(stale, " of ", Count(std::ssize(stored.entries), "workaround"), " in ", path.string(), " can go",
                   unknown > 0 ? absl::StrCat(", and ", unknown, " could not be checked") : "",
                   stale > 0 ? ". Delete them, and run `matchstick fix` once more to be sure." : "."));
}

}  // namespace matchstick
