// Runs the user's program under watch, then minifies what it leaves.
#include <sys/wait.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "minifier/cli/program.h"
#include "support/programs.h"

namespace matchstick {
namespace {

absl::StatusOr<int> MinifyOrExplain(const Options& options, const RunFolder& out, const ProgramEnding& ending,
                                    const Stop& stop, std::unique_ptr<Sandbox> ahead) {
  const bool watched = !ListFolder(out.processes()).empty();
  ASSIGN_OR_RETURN(Conclusion all, GatherCases(options, out, ending));
  const bool faults_late = options.rerun && all.failure && IsLateGpuFault(*all.failure);
  if (!all.kept || all.findings || faults_late || options.command == "analyze") ahead.reset();
  if (all.kept && stop.interrupted())
    return Console().Finish(kNoRepro, "interrupted. To minify what was captured: python " + ShellWord(out.launcher()));
  if (all.kept && options.command == "analyze") {
    Options captured = options;
    captured.inputs = {out.path};
    return AnalyzeCommand(captured);
  }
  if (!all.coverage.simulated_read.empty()) {
    Console().SayPrintable(absl::StrCat("the program reads a number from the GPU, at ", all.coverage.simulated_read,
                                        ". The simulated one computes none, so the program may have taken another path "
                                        "than on a real one."));
  }
  if (all.kept && faults_late) return Rerun(options, out, ending, all, {kNoRepro});
  if (all.kept && all.findings) {
    if (ending.status != 0)
      Console().Say("the program has failed, outside the compiler, as it says above. Up to then:");
    ASSIGN_OR_RETURN(const std::optional<int> status, MinifyFindings(out, options, all));
    if (status) return *status;
    if (all.profile) all.profile->findings.clear();
  } else if (all.kept) {
    ASSIGN_OR_RETURN(const int status, MinifyFolder(out, options, all, std::move(ahead)));
    return options.rerun && !stop.interrupted() ? Rerun(options, out, ending, all, {status, Console().summary()})
                                                : status;
  }
  RETURN_IF_ERROR(stop.Check());
  if (!options.imported.empty() && WIFEXITED(ending.status) && WEXITSTATUS(ending.status) == kBadInput)
    return Console().Finish(kBadInput, options.imported.string() + " cannot be run, as it says above.");
  const NoCase verdict = ExplainNoCase(options, ending.status, all, watched);
  return options.rerun ? Rerun(options, out, ending, all, verdict) : Console().Finish(verdict.status, verdict.text);
}

// A run that has nothing to show leaves no folder that it made.
absl::StatusOr<int> Finish(const Options& options, const RunFolder& out, bool existed,
                           const absl::StatusOr<ProgramEnding>& ending, const Stop& stop,
                           std::unique_ptr<Sandbox> ahead = nullptr) {
  if (!ending.ok()) RemoveTree(out.processes());
  if (!ending.ok()) ahead.reset();
  absl::StatusOr<int> status =
      ending.ok() ? MinifyOrExplain(options, out, *ending, stop, std::move(ahead)) : ending.status();
  RemoveTree(out.started());
  if (options.rerun) RemoveTree(out.reruns());
  RemoveUnusedFolder(options, out.path, existed);
  return status;
}

}  // namespace

absl::StatusOr<RunEnding> RunAndMinify(const Options& options) {
  if (!CanRun(options.inputs[0])) {
    return absl::NotFoundError(absl::StrCat("cannot run '", options.inputs[0],
                                            "': there is no such program. Give the whole ",
                                            "command, as in `matchstick run -- python train.py`."));
  }
  const RunFolder out = {NewFolderFor(options, "run")};
  const bool existed = Exists(out.path);
  RETURN_IF_ERROR(ClaimFolder(out.path));
  RETURN_IF_ERROR(MakeFolder(out.processes()));

  const Stop stop;
  Command command = ProgramCommand(options, out);
  if (options.rerun) OrderFirstRun(out, command);
  std::unique_ptr<Sandbox> ahead = SandboxAhead(out, options);
  const absl::StatusOr<ProgramEnding> ending = RunProgram(command, options, out);
  ASSIGN_OR_RETURN(const int status, Finish(options, out, existed, ending, stop, std::move(ahead)));
  return RunEnding{status, ending.ok() && ending->status == 0};
}

absl::StatusOr<int> RunCommand(const Options& options) {
  ASSIGN_OR_RETURN(const RunEnding ending, RunAndMinify(options));
  return ending.status;
}

absl::StatusOr<int> GatherCommand(const Options& options) {
  ProgramEnding ending;
  if (!absl::SimpleAtoi(options.inputs.back(), &ending.status)) return absl::InvalidArgumentError("no wait status");
  return Finish(options, {options.inputs[0]}, /*existed=*/false, ending, Stop());
}

}  // namespace matchstick
