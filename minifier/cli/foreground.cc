// The commands that run a program in the user's interpreter, on the user's terminal: the launcher's `run`, which shows
// the case's own traceback, and `compile`, which shows what our compiler makes of it.
#include <sys/wait.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"

namespace matchstick {
namespace {

absl::StatusOr<Path> WriteUnreduced(const RunFolder& folder, const Options& options) {
  ASSIGN_OR_RETURN(const Capture capture, LoadFitted(folder, options));
  const auto whole = std::ranges::find_if(capture.variants, [](const Case& variant) { return variant.focus.empty(); });
  if (whole == capture.variants.end()) {
    return absl::FailedPreconditionError(
        capture.variants.empty() ? "this capture holds no case. The launcher's `minify` says what is known."
                                 : "only a part of this graph is at fault. The launcher's `minify` cuts it out.");
  }
  RETURN_IF_ERROR(WriteFile(folder.path / "unreduced.py", ScriptOf(*whole)));
  return folder.path / "unreduced.py";
}

// An archive or a script as it is, and of a run its repro or else the case that it captured.
absl::StatusOr<Path> ProgramOf(const Options& options) {
  const Path input = options.inputs[0];
  const bool is_program =
      input.extension() == ".pt2" || (input.extension() == ".py" && input.filename() != "minifier_launcher.py");
  if (is_program && Exists(input)) return input;
  if (is_program) return absl::NotFoundError(absl::StrCat(input.string(), " does not exist. Check the path."));
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(input));
  return Exists(folder.repro()) ? folder.repro() : WriteUnreduced(folder, options);
}

absl::StatusOr<int> RunUnwatched(std::vector<std::string> words) {
  return RunToEnd({.words = std::move(words), .environment = {{"REPRO_AFTER", ""}}}, Stop());
}

}  // namespace

absl::StatusOr<int> ReplayCommand(const Options& options) {
  constexpr int kSignalBase = 128;
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  ASSIGN_OR_RETURN(const Path script, WriteUnreduced(folder, options));
  ASSIGN_OR_RETURN(const int status, RunUnwatched({Python(), script}));
  if (status == 0)
    Console().Say("the case passes. If the program still fails, capture it again with `matchstick run`.");
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  Console().Say(Describe(Classify({.ending = Outcome::Ending::kSignal, .code = WTERMSIG(status)}).value_or(Failure())));
  return kSignalBase + WTERMSIG(status);
}

absl::StatusOr<int> CompileCommand(const Options& options) {
  ASSIGN_OR_RETURN(const Path program, ProgramOf(options));
  const Path out = options.out.empty()
                       ? Path("matchstick_debug") / absl::StrCat(program.stem().string(), "-", options.target)
                       : options.out;
  ASSIGN_OR_RETURN(const int status,
                   RunUnwatched({Python(), "-m", "matchstick.backend.showing", program, options.target, out}));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

}  // namespace matchstick
