// Writes the captured case as a script and runs it in the open, so that the user sees its own traceback.
#include <sys/wait.h>

#include "minifier/cli/commands.h"
#include "minifier/cli/console.h"
#include "minifier/cli/open_run.h"
#include "minifier/emit/emit_script.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<int> ReplayCommand(const Options& options) {
  constexpr int kSignalBase = 128;
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  RETURN_IF_ERROR(BorrowSavedData(options.pytorch, folder));
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  ApplyOptions(options, folder, capture);
  if (capture.roads.empty()) {
    return absl::FailedPreconditionError(
        "this capture holds no case to run. The launcher's `minify` says what is known.");
  }
  const Path script = folder.path / "unreduced.py";
  RETURN_IF_ERROR(WriteFile(script, EmitScript(capture.roads[0]).text));
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process,
                   Process::Start({.words = {Python(), script}, .environment = {{"REPRO_AFTER", ""}}}));
  std::optional<int> status;
  for (const Stop stop; !status; status = process->Wait(absl::Milliseconds(200))) RETURN_IF_ERROR(stop.Check());
  if (*status == 0)
    Console().Say("the case passes. If the program still fails, capture it again with `matchstick run`.");
  if (WIFSIGNALED(*status))
    Console().Say(Describe(*Classify({.ending = Outcome::Ending::kSignal, .code = WTERMSIG(*status)})));
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : kSignalBase + WTERMSIG(*status);
}

}  // namespace matchstick
