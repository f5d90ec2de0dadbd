// Finding the run folder that a command is given, and choosing the one that it writes to.
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/capture/conclude.h"
#include "minifier/cli/open_run.h"
#include "minifier/cli/pytorch_minifier.h"
#include "support/machine.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {

absl::StatusOr<RunFolder> FindRunFolder(const Path& input) {
  const std::string next = ". Pass a run folder or its minifier_launcher.py; `matchstick run` makes one.";
  if (!Exists(input)) return absl::NotFoundError(absl::StrCat(input.string(), " does not exist", next));
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(input, ignored);
  const RunFolder folder = {is_folder ? input : input.has_parent_path() ? input.parent_path() : "."};
  if (!Exists(folder.capture()) && Exists(folder.events())) {
    ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Acquire(folder.path));
    RETURN_IF_ERROR(Conclude(folder).status());
  }
  if (!Exists(folder.capture()) && !Exists(folder.launcher())) {
    return absl::NotFoundError(absl::StrCat(input.string(), " holds no captured failure", next));
  }
  return folder;
}

absl::Status ClaimFolder(const Path& folder) {
  const RunFolder run = {folder};
  for (const Path& path : {run.capture(), run.launcher(), run.repro(), run.result(), run.report(), run.page(),
                           run.journal(), run.data(), run.scratch(), run.others(), run.processes(), run.reruns()}) {
    if (!Exists(path)) continue;
    return absl::AlreadyExistsError(
        absl::StrCat(path.string(), " exists, and is never overwritten. Choose another --out",
                     Exists(run.capture()) ? ", or resume with `matchstick minify " + ShellWord(folder) + "`." : "."));
  }
  return MakeFolder(folder);
}

absl::StatusOr<RunFolder> OutputFolderFor(const Options& options) {
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  std::error_code missing;
  if (options.out.empty() || std::filesystem::equivalent(options.out, folder.path, missing)) return folder;
  const RunFolder out = {options.out};
  RETURN_IF_ERROR(BorrowSavedData(options.pytorch, folder));
  ASSIGN_OR_RETURN(const Capture capture, LoadCapture(folder));
  // The same command again resumes its own copy.
  if (const absl::StatusOr<Capture> copy = LoadCapture(out); !copy.ok() || copy->variants != capture.variants) {
    RETURN_IF_ERROR(ClaimFolder(out.path));
    RETURN_IF_ERROR(SaveCapture(capture, out, folder.data()));
  }
  return out;
}

Path NewFolderFor(const Options& options, const std::string& prefix) {
  if (!options.out.empty()) return options.out;
  return Path(GetEnv("TORCH_COMPILE_DEBUG_DIR")) / "matchstick_debug" /
         absl::StrCat(prefix, absl::FormatTime("_%Y%m%d_%H%M%S_", absl::Now(), absl::LocalTimeZone()), getpid());
}

void RemoveUnusedFolder(const Options& options, const Path& folder, bool existed) {
  std::error_code not_empty;
  if (!existed) std::filesystem::remove(folder, not_empty);
  if (options.out.empty()) std::filesystem::remove(folder.parent_path(), not_empty);
}

}  // namespace matchstick
