#include <array>
#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/sandbox/simulation.h"
#include "minifier/sandbox/supervisor.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/machine.h"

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
    {"fix", FixCommand, "a program to run, as in `matchstick fix -- python train.py`", true},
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
  if (!options.answer.empty()) {
    std::cout << options.answer;
    return 0;
  }
  for (const CommandRow& row : kCommands) {
    if (options.command != row.name) continue;
    if (options.inputs.empty() || (options.inputs.size() > 1 && !row.several)) {
      return UsageError(absl::StrCat(row.name, " takes ", row.input));
    }
    if (!options.simulated_gpu.empty()) {
      RETURN_IF_ERROR(StartSimulating(options.simulated_gpu, Python()));
      Console().Say(
          absl::StrCat("simulating a GPU (", options.simulated_gpu, "): kernels are compiled, and never run"));
    }
    return row.run(options);
  }
  return UsageError(absl::StrCat("there is no command '", options.command, "'"));
}

int Execute(const std::vector<std::string>& words) {
  const absl::StatusOr<Options> options = ParseOptions(words);
  const absl::StatusOr<int> status = options.ok() ? Dispatch(*options) : options.status();
  Console().SetTask("");
  if (status.ok()) return *status;
  // To `git bisect run`, a status of 2 would blame the commit.
  const int refusal = options.ok() && options->git_bisect ? kGitBisectAbort : kBadInput;
  return Console().Finish(absl::IsCancelled(status.status()) ? kInterrupted : refusal,
                          std::string(status.status().message()));
}

}  // namespace

int Main(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == kSupervisorCommand) return Supervise({words.begin() + 1, words.end()});
  Stop::CatchSignals();
  // It is meant for this process, and not for the programs that it starts.
  const Path summary = GetEnv(kSummaryVariable);
  unsetenv(kSummaryVariable);
  const int status = Execute(words);
  if (!summary.empty()) WriteFile(summary, DumpDocument({{"summary", Console().summary()}})).IgnoreError();
  return status;
}

}  // namespace matchstick
