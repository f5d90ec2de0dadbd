// Shows what our own compiler makes of a program. The compiler needs the user's PyTorch, so it runs in their
// interpreter.
#include <sys/wait.h>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/open_run.h"
#include "minifier/emit/emit_script.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

// An archive or a script as it is, and of a run its repro or else the case that it captured.
absl::StatusOr<Path> ProgramOf(const Path& input) {
  const bool is_program =
      input.extension() == ".pt2" || (input.extension() == ".py" && input.filename() != "minifier_launcher.py");
  if (is_program && Exists(input)) return input;
  if (is_program) return absl::NotFoundError(absl::StrCat(input.string(), " does not exist. Check the path."));
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(input));
  if (Exists(folder.path / "repro.py")) return folder.path / "repro.py";
  ASSIGN_OR_RETURN(const Capture capture, LoadCapture(folder));
  if (capture.roads.empty())
    return absl::FailedPreconditionError(
        "this capture holds no case to compile. The launcher's `minify` says what is known.");
  RETURN_IF_ERROR(WriteFile(folder.path / "unreduced.py", EmitScript(capture.roads[0]).text));
  return folder.path / "unreduced.py";
}

}  // namespace

absl::StatusOr<int> CompileCommand(const Options& options) {
  ASSIGN_OR_RETURN(const Path program, ProgramOf(options.inputs[0]));
  const Path out = options.out.empty()
                       ? Path("matchstick_debug") / absl::StrCat(program.stem().string(), "-", options.target)
                       : options.out;
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Process> process,
      Process::Start({.words = {Python(), "-m", "matchstick.backend.showing", program, options.target, out},
                      .environment = {{"REPRO_AFTER", ""}}}));
  std::optional<int> status;
  for (const Stop stop; !status; status = process->Wait(absl::Milliseconds(200))) RETURN_IF_ERROR(stop.Check());
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : 1;
}

}  // namespace matchstick
