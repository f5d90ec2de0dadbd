#include "minifier/cli/program.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "minifier/capture/events.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// Time for a stuck process to write down where it is.
constexpr double kReportGraceSeconds = 3;

int Timeout(const Options& options) { return options.timeout > 0 ? options.timeout : kDefaultTimeout; }

// Our variable of that name, or else PyTorch's.
std::string Inherited(const std::string& name) {
  return GetEnv(("REPRO_" + name).c_str(), GetEnv(("TORCHDYNAMO_REPRO_" + name).c_str()));
}

void Merge(const Conclusion& one, Conclusion& all) {
  if (one.eager_failure) {
    all.eager_failure = one.eager_failure;
    all.compiled_type = one.compiled_type;
  }
  all.kept |= one.kept;
  all.level = one.level;
  all.graphs += one.graphs;
  AddCoverage(one.coverage, all.coverage);
}

// One process may have left in the compile cache what made another fail.
std::vector<Case> GraphsOfAll(const std::vector<Path>& processes) {
  constexpr size_t kMostProcesses = 16;
  std::vector<Case> graphs;
  for (const Path& folder :
       processes.size() > 1 && processes.size() <= kMostProcesses ? processes : std::vector<Path>()) {
    for (auto& [id, graph] : ReadEvents({folder}).value_or(Events()).graphs) {
      if (graph.lowers == 0) graphs.push_back(std::move(graph.subject));
    }
  }
  return graphs;
}

}  // namespace

Command ProgramCommand(const Options& options, const RunFolder& out) {
  Command command = {.words = options.inputs, .memory_limit = options.memory_limit};
  const std::string after = options.after.empty() ? Inherited("AFTER") : options.after;
  command.environment["REPRO_AFTER"] = after.empty() ? "auto" : after;
  command.environment["REPRO_LEVEL"] = options.accuracy ? "4" : Inherited("LEVEL");
  if (options.pytorch.no_accuracy && Inherited("LEVEL") == "4") command.environment["REPRO_LEVEL"] = "";
  if (options.pytorch.only_forward) command.environment["TORCHDYNAMO_REPRO_FORWARD_ONLY"] = "1";
  // PyTorch's own minifier would compile everything twice, and raise errors of its own.
  command.environment["TORCHDYNAMO_REPRO_AFTER"] = "";
  for (const std::string& name : options.watched)
    command.environment["REPRO_" + absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}})] = "1";
  if (options.check_from > 0) command.environment["REPRO_CHECK_FROM"] = absl::StrCat(options.check_from);
  if (options.check_every > 0) command.environment["REPRO_CHECK_EVERY"] = absl::StrCat(options.check_every);
  command.environment["MATCHSTICK_RERUN"] = "";
  command.environment["MATCHSTICK_PROCESSES"] = std::filesystem::absolute(out.processes());
  command.environment["MATCHSTICK_MEMORY_LIMIT"] = absl::StrCat(options.memory_limit);
  command.environment["MATCHSTICK_TIMEOUT"] = absl::StrCat(Timeout(options));
  return command;
}

absl::StatusOr<ProgramEnding> RunProgram(const Command& command, const Options& options, const RunFolder& out) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> program, Process::Start(command));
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

absl::StatusOr<Conclusion> GatherCases(const Options& options, const RunFolder& out, const ProgramEnding& ending) {
  Conclusion all;
  std::vector<std::pair<double, Path>> failed;
  if (const absl::StatusOr<std::string> why = ReadFile(out.processes() / "unwatchable"); why.ok()) {
    RemoveTree(out.processes());
    return absl::FailedPreconditionError(*why);
  }
  const std::vector<Case> graphs = GraphsOfAll(ListFolder(out.processes()));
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
                     Conclude({folder}, folder == ending.stuck ? Timeout(options) : 0, !options.test.empty(), graphs));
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

}  // namespace matchstick
