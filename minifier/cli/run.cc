// Runs the user's program under watch, then minifies what it leaves.
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "minifier/capture/events.h"
#include "minifier/cli/commands.h"
#include "minifier/pipeline/phases.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// Time for a stuck process to write down where it is.
constexpr double kReportGraceSeconds = 3;

struct ProgramEnding {
  int status = 0;  // The native wait status.
  Path stuck;      // The folder of the process that was stopped for its time limit.
};

int Timeout(const Options& options) { return options.timeout > 0 ? options.timeout : kDefaultTimeout; }

// Our variable of that name, or else PyTorch's.
std::string Inherited(const std::string& name) {
  return GetEnv(("REPRO_" + name).c_str(), GetEnv(("TORCHDYNAMO_REPRO_" + name).c_str()));
}

Command ProgramCommand(const Options& options, const RunFolder& out) {
  Command command = {.words = options.inputs, .memory_limit = options.memory_limit};
  const std::string after = options.after.empty() ? Inherited("AFTER") : options.after;
  command.environment["REPRO_AFTER"] = after.empty() ? "auto" : after;
  command.environment["REPRO_LEVEL"] = options.accuracy ? "4" : Inherited("LEVEL");
  if (options.pytorch.no_accuracy && Inherited("LEVEL") == "4") command.environment["REPRO_LEVEL"] = "";
  if (options.pytorch.only_forward) command.environment["TORCHDYNAMO_REPRO_FORWARD_ONLY"] = "1";
  // PyTorch's own minifier would compile everything twice, and raise errors of its own.
  command.environment["TORCHDYNAMO_REPRO_AFTER"] = "";
  for (const std::string& name : options.watched) command.environment["REPRO_" + absl::AsciiStrToUpper(name)] = "1";
  command.environment["MATCHSTICK_PROCESSES"] = std::filesystem::absolute(out.processes());
  command.environment["MATCHSTICK_MEMORY_LIMIT"] = absl::StrCat(options.memory_limit);
  command.environment["MATCHSTICK_TIMEOUT"] = absl::StrCat(Timeout(options));
  return command;
}

absl::StatusOr<ProgramEnding> RunProgram(const Options& options, const RunFolder& out) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> program, Process::Start(ProgramCommand(options, out)));
  const Stop stop;
  // Ctrl-C reaches the program too, which gets a while to end by itself.
  for (absl::Time patience = absl::InfiniteFuture(); absl::Now() < patience;) {
    if (const std::optional<int> status = program->Wait(absl::Milliseconds(200))) return ProgramEnding{*status};
    if (stop.interrupted()) patience = std::min(patience, absl::Now() + absl::Seconds(10));
    for (const Path& folder : ListFolder(out.processes())) {
      const ProcessState state = ReadState({folder});
      if (state.phase != ProcessState::Phase::kIdle && state.ending == ProcessState::Ending::kNone &&
          MonotonicSeconds() - state.since > Timeout(options) + kReportGraceSeconds) {
        Console().Say(
            absl::StrCat("stopping the program: one compile or compiled call has taken over ", Timeout(options), " s"));
        return ProgramEnding{SIGKILL, folder};
      }
    }
  }
  return absl::CancelledError("interrupted");
}

std::string ExplainFailedProgram(const Options& options, int status, const Conclusion& all) {
  const std::string how = WIFEXITED(status) ? absl::StrCat("exits with status ", WEXITSTATUS(status))
                                            : absl::StrCat("dies of SIG", sigabbrev_np(WTERMSIG(status)));
  const std::string limit = options.memory_limit == 0
                                ? ""
                                : absl::StrCat(" If it ran out of memory, --memory-limit ",
                                               BytesText(options.memory_limit), " is too low for it even uncompiled.");
  return absl::StrCat(
      "the program ", how,
      all.graphs == 0 ? " before it compiles anything" : ", but not in the compiler or in compiled code",
      ". Mend what it printed above first.", limit,
      all.graphs == 0 || VisibleGpus().empty()
          ? ""
          : " If that is a CUDA error, it may be an earlier kernel's: run this again with CUDA_LAUNCH_BLOCKING=1.");
}

std::string ExplainNoFailure(const Options& options, int status, const Conclusion& all, bool watched) {
  if (all.eager_failure) return NotTheCompilers(*all.eager_failure);
  const std::string unseen = absl::StrCat(" If it does use torch.compile, it must run in the environment of ", Python(),
                                          ", and without TORCH_COMPILE_DISABLE.");
  if (!options.imported.empty() && status == 0 && !all.compared) {
    return absl::StrCat(options.imported.string(),
                        " passes on this PyTorch. If its results are wrong, add --accuracy.");
  }
  if (status != 0) return ExplainFailedProgram(options, status, all) + (watched ? "" : unseen);
  if (!watched) return "the program passes, and was never seen to compile anything." + unseen;
  const std::string caveats = all.caveats.empty() ? "" : absl::StrCat(" Note: ", absl::StrJoin(all.caveats, "; "), ".");
  if (all.rounding) return "the program passes; compiled and eager results differ only by rounding." + caveats;
  if (all.compared) return "the program passes; compiled and eager results agree." + caveats;
  return "the program passes. If its results are wrong, add --accuracy." + caveats;
}

void Merge(const Conclusion& one, Conclusion& all) {
  if (one.eager_failure) all.eager_failure = one.eager_failure;
  all.kept |= one.kept;
  all.level = one.level;
  all.graphs += one.graphs;
  all.compared |= one.compared;
  all.rounding |= one.rounding;
  for (const std::string& caveat : one.caveats) {
    if (std::count(all.caveats.begin(), all.caveats.end(), caveat) == 0) all.caveats.push_back(caveat);
  }
}

// Concludes every process, and moves the run of the one that failed first up into `out`.
absl::StatusOr<Conclusion> GatherCases(const Options& options, const RunFolder& out, const ProgramEnding& ending) {
  Conclusion all;
  std::vector<std::pair<double, Path>> failed;
  if (const absl::StatusOr<std::string> why = ReadFile(out.processes() / "unwatchable"); why.ok()) {
    RemoveTree(out.processes());
    return absl::FailedPreconditionError(*why);
  }
  for (const Path& folder : ListFolder(out.processes())) {
    // The others were stopped along with the stuck one, through no fault of theirs.
    const bool innocent =
        !ending.stuck.empty() && folder != ending.stuck && ReadState({folder}).ending == ProcessState::Ending::kNone;
    if (ListFolder(folder).empty()) {
      RemoveTree(out.processes());
      return absl::ResourceExhaustedError(
          "the case could not be written, as the program says above. Mend that and run again.");
    }
    if (innocent || !Exists(RunFolder{folder}.events())) {
      RemoveTree(folder);
      continue;
    }
    ASSIGN_OR_RETURN(const Conclusion one,
                     Conclude({folder}, folder == ending.stuck ? Timeout(options) : 0, !options.test.empty()));
    Merge(one, all);
    if (one.kept) failed.emplace_back(one.time, folder);
    if (one.failure && !all.failure) all.failure = one.failure;
    if (!one.graph_launchers.empty() && !one.failure) {
      Console().Say(absl::StrCat("wrote ", Count(std::ssize(one.graph_launchers), "launcher"), ", one a graph, in ",
                                 folder.string()));
    }
  }
  std::sort(failed.begin(), failed.end());
  for (size_t i = 1; i < failed.size(); ++i) {
    Console().Say("another process failed too; to minify that: python " +
                  ShellWord(RunFolder{failed[i].second}.launcher()));
  }
  std::error_code not_empty;
  if (!failed.empty()) {
    const Path& first = failed[0].second;
    for (const Path& entry : ListFolder(first)) RETURN_IF_ERROR(Move(entry, out.path / entry.filename()));
    std::filesystem::remove(first, not_empty);
  }
  std::filesystem::remove(out.processes(), not_empty);
  return all;
}

absl::StatusOr<int> MinifyOrExplain(const Options& options, const RunFolder& out, bool existed,
                                    const absl::StatusOr<ProgramEnding>& ending, const Stop& stop) {
  if (!ending.ok()) RemoveTree(out.processes());
  const bool watched = !ListFolder(out.processes()).empty();
  const absl::StatusOr<Conclusion> all = ending.ok() ? GatherCases(options, out, *ending) : ending.status();
  if (all.ok() && all->kept) {
    if (stop.interrupted())
      return Console().Finish(kNoRepro,
                              "interrupted. To minify what was captured: python " + ShellWord(out.launcher()));
    if (options.command != "analyze") return MinifyFolder(out, options, *all);
    Options captured = options;
    captured.inputs = {out.path};
    return AnalyzeCommand(captured);
  }
  std::error_code not_empty;
  if (!existed) std::filesystem::remove(out.path, not_empty);
  if (options.out.empty()) std::filesystem::remove(out.path.parent_path(), not_empty);
  RETURN_IF_ERROR(all.status());
  RETURN_IF_ERROR(stop.Check());
  if (!options.imported.empty() && WIFEXITED(ending->status) && WEXITSTATUS(ending->status) == kBadInput) {
    return Console().Finish(kBadInput, options.imported.string() + " cannot be run, as it says above.");
  }
  return Console().Finish(kNoFailure, ExplainNoFailure(options, ending->status, *all, watched));
}

}  // namespace

absl::StatusOr<int> RunCommand(const Options& options) {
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
  const absl::StatusOr<ProgramEnding> ending = RunProgram(options, out);
  return MinifyOrExplain(options, out, existed, ending, stop);
}

absl::StatusOr<int> GatherCommand(const Options& options) {
  ProgramEnding ending;
  if (!absl::SimpleAtoi(options.inputs.back(), &ending.status)) return absl::InvalidArgumentError("no wait status");
  return MinifyOrExplain(options, {options.inputs[0]}, /*existed=*/false, ending, Stop());
}

}  // namespace matchstick
