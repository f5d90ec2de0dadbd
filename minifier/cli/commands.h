// The commands. Each returns its exit status, or a status that Main reports as bad input.
#ifndef MATCHSTICK_MINIFIER_CLI_COMMANDS_H_
#define MATCHSTICK_MINIFIER_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "minifier/capture/conclude.h"
#include "minifier/cli/console.h"
#include "minifier/cli/open_run.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {

// Names a file in which Main leaves the command's summary as JSON, for the program that started it.
inline constexpr const char* kSummaryVariable = "MATCHSTICK_SUMMARY";

int Main(const std::vector<std::string>& words);

absl::StatusOr<int> RunCommand(const Options& options);
absl::StatusOr<int> FixCommand(const Options& options);
absl::StatusOr<int> MinifyCommand(const Options& options);
absl::StatusOr<int> AnalyzeCommand(const Options& options);
absl::StatusOr<int> BisectCommand(const Options& options);
absl::StatusOr<int> VerifyCommand(const Options& options);
absl::StatusOr<int> TriageCommand(const Options& options);
absl::StatusOr<int> CorpusCommand(const Options& options);
absl::StatusOr<int> CompileCommand(const Options& options);
// The launcher's `run`.
absl::StatusOr<int> ReplayCommand(const Options& options);
// Started by a process under REPRO_AFTER: waits for it to end, then checks and offers its launcher.
absl::StatusOr<int> WatchCommand(const Options& options);
// The second half of `run`, for a folder in which the Python API has recorded a call.
absl::StatusOr<int> GatherCommand(const Options& options);

// For a run that has a verified repro.
absl::StatusOr<int> BisectRun(OpenRun& run, const Options& options);
// `captured` is what a program that has just run came to.
absl::StatusOr<int> MinifyFolder(const RunFolder& folder, const Options& options, const Conclusion& captured = {},
                                 std::unique_ptr<Sandbox> ahead = nullptr);

// Says what the corpus knows of a failure. Some are known only by their minimal repro, so call it once before the
// search and once after; it says nothing twice.
void SayIfKnown(const Failure& failure, const std::string& repro, const Options& options);

// For an option that names a file to write: only one that starts as the new one will is overwritten.
absl::Status CheckReplaceable(const Path& path, const std::string& option, const std::string& start);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_COMMANDS_H_
