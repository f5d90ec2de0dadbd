#include "minifier/cli/program.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "minifier/capture/events.h"
#include "minifier/capture/ranks.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// Time for a stuck process to write down where it is.
constexpr double kReportGraceSeconds = 3;

// Our variable of that name, or else PyTorch's.
std::string Inherited(const std::string& name) {
  return GetEnv(("REPRO_" + name).c_str(), GetEnv(("TORCHDYNAMO_REPRO_" + name).c_str()));
}

}  // namespace

int Timeout(const Options& options) { return options.timeout > 0 ? options.timeout : kDefaultTimeout; }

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
  for (const ThresholdName& name : kThresholdNames)
    command.environment[name.variable] = absl::StrCat(options.thresholds.*name.field);
  if (options.check_from > 0) command.environment["REPRO_CHECK_FROM"] = absl::StrCat(options.check_from);
  if (options.check_every > 0) command.environment["REPRO_CHECK_EVERY"] = absl::StrCat(options.check_every);
  if (!options.fixes.empty()) command.environment["MATCHSTICK_FIXES"] = std::filesystem::absolute(options.fixes);
  command.environment["MATCHSTICK_RERUN"] = "";
  command.environment["MATCHSTICK_PROCESSES"] = std::filesystem::absolute(out.processes());
  command.environment["MATCHSTICK_MEMORY_LIMIT"] = absl::StrCat(options.memory_limit);
  command.environment["MATCHSTICK_TIMEOUT"] = absl::StrCat(Timeout(options));
  return command;
}

absl::StatusOr<ProgramEnding> RunProgram(const Command& command, const Options& options, const RunFolder& out) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> program, Process::Start(command));
  const Stop stop;
  double next_comparison = 0;
  // A process may be on another node, whose clock is not ours. So each compile or call is timed from when it is seen.
  std::map<Path, std::pair<double, double>> seen;
  // Ctrl-C reaches the program too, which gets a while to end by itself.
  for (absl::Time patience = absl::InfiniteFuture(); absl::Now() < patience;) {
    if (const std::optional<int> status = program->Wait(absl::Milliseconds(200))) return ProgramEnding{*status};
    if (stop.interrupted()) patience = std::min(patience, absl::Now() + absl::Seconds(10));
    for (const Path& folder : ListFolder(out.processes())) {
      const ProcessState state = ReadState({folder});
      auto& [since, noticed] = seen[folder];
      if (std::exchange(since, state.since) != state.since) noticed = MonotonicSeconds();
      if (state.phase != ProcessState::Phase::kIdle && state.ending == ProcessState::Ending::kNone &&
          MonotonicSeconds() - noticed > Timeout(options) + kReportGraceSeconds) {
        Console().Say(
            absl::StrCat("stopping the program: one compile or compiled call has taken over ", Timeout(options), " s"));
        return ProgramEnding{SIGKILL, folder};
      }
    }
    if (MonotonicSeconds() < next_comparison) continue;
    next_comparison = MonotonicSeconds() + kReportGraceSeconds;
    if (std::ranges::any_of(RanksByJob(out, /*calls=*/false), [](const auto& job) { return Mismatched(job.second); })) {
      Console().Say("stopping the program: its ranks have called different collectives, and would wait for ever");
      return ProgramEnding{SIGKILL};
    }
  }
  return absl::CancelledError("interrupted");
}

}  // namespace matchstick
