#include <array>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/console.h"
#include "minifier/sandbox/stop.h"
#include "minifier/sandbox/supervisor.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kInterrupted = 130;
constexpr int kGitBisectAbort = 128;

struct CommandRow {
  const char* name;
  absl::StatusOr<int> (*run)(const Options&);
  const char* input;
  bool several = false;
};

constexpr auto kCommands = std::to_array<CommandRow>({
    {"run", RunCommand, "a program to run, as in `matchstick run -- python train.py`", true},
    {"minify", MinifyCommand, "one run folder or launcher"},
    {"analyze", AnalyzeCommand, "one run folder or launcher"},
    {"bisect", BisectCommand, "one run folder, launcher or repro.py"},
    {"verify", VerifyCommand, "one repro.py"},
    {"triage", TriageCommand, "reports, logs, folders of them, or - for standard input", true},
    {"corpus", CorpusCommand, "add, list or check", true},
    {"compile", CompileCommand, "one .pt2, script, run folder or launcher"},
    {"__replay", ReplayCommand, "one run folder"},
    {"__gather", GatherCommand, "a run folder and a wait status", true},
    {"__watch", WatchCommand, "one run folder"},
});

absl::StatusOr<int> Dispatch(const Options& options) {
  if (options.command == "help" || options.command == "version") {
    std::cout << (options.command == "help" ? HelpText() : "matchstick " MATCHSTICK_VERSION "\n");
    return 0;
  }
  for (const CommandRow& row : kCommands) {
    if (options.command != row.name) continue;
    if (options.inputs.empty() || (options.inputs.size() > 1 && !row.several)) {
      return absl::InvalidArgumentError(absl::StrCat(row.name, " takes ", row.input, ". See `matchstick --help`."));
    }
    return row.run(options);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no command '", options.command, "'. See `matchstick --help`."));
}

}  // namespace

int Main(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == kSupervisorCommand) return Supervise({words.begin() + 1, words.end()});
  Stop::CatchSignals();
  const absl::StatusOr<Options> options = ParseOptions(words);
  const absl::StatusOr<int> status = options.ok() ? Dispatch(*options) : options.status();
  Console().SetSize("");
  if (status.ok()) return *status;
  Console().Say(std::string(status.status().message()));
  if (absl::IsCancelled(status.status())) return kInterrupted;
  // To `git bisect run`, a status of 2 would blame the commit.
  return options.ok() && options->git_bisect ? kGitBisectAbort : kBadInput;
}

}  // namespace matchstick
