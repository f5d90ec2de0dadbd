// The command line.
#ifndef MATCHSTICK_MINIFIER_CLI_OPTIONS_H_
#define MATCHSTICK_MINIFIER_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/checks/timing.h"
#include "minifier/outcome/gates.h"
#include "support/files.h"

namespace matchstick {

enum ExitStatus { kVerifiedRepro = 0, kNoRepro = 1, kBadInput = 2, kNoFailure = 3, kNotChecked = 4 };

inline constexpr const char* kFixesName = "matchstick_fixes.py";

// The flags of PyTorch's own launcher.
struct PyTorchFlags {
  bool no_accuracy = false;
  bool only_forward = false;
  bool no_save_dir = false;
  std::optional<bool> autocast;
  Path save_dir;
  std::string backend;
  std::string tracing_mode;
  std::string check_text;
};

struct Options {
  std::string answer;  // For --help and the like: all that is to be printed.
  std::string command;
  std::vector<std::string> inputs;  // For `run`, the program and its arguments.
  Path out;
  std::string after;  // Empty unless given, like each number that is 0 here.
  bool accuracy = false;
  int check_from = 0;
  int check_every = 0;
  bool rerun = false;
  Names watched;  // The flags that make the program look for more, such as "recompiles".
  Thresholds thresholds = ThresholdsFromEnvironment();
  bool git_bisect = false;
  bool bisect = false;
  bool cpu = false;
  std::string simulated_gpu;          // Its architecture.
  std::vector<std::string> pythons;   // Other interpreters to bisect across.
  std::vector<std::string> releases;  // And releases of PyTorch to install for that.
  int timeout = 0;
  int64_t memory_limit = 0;
  int jobs = 0;
  double budget = 0;
  Names skipped_reductions;
  std::string test;
  std::vector<std::string> workers;
  bool slurm = false;
  std::string srun;
  PyTorchFlags pytorch;
  Path imported;               // The file of PyTorch's that `inputs` runs, if it does.
  std::string target = "cpu";  // For `compile`.
  // For `fix`.
  int rounds = 8;
  bool stale = false;
  Path fixes;  // The file that the program is run with.
  // For triage and the corpus.
  bool json = false;
  bool run = false;
  bool update = false;
  Path html;
  Path junit;
  Path corpus;
  std::string name;
};

inline bool ComparesVersions(const Options& options) { return !options.pythons.empty() || !options.releases.empty(); }
// Whether it makes sense to advise --rerun.
inline bool MayRerun(const Options& options) {
  return options.command == "run" && options.imported.empty() && !options.rerun;
}

// `words` excludes the program's name.
absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words);
// `message`, and where to read more.
absl::Status UsageError(const std::string& message);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_OPTIONS_H_
