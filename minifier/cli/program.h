// Running the user's program under watch, and gathering what its processes leave.
#ifndef MATCHSTICK_CLI_PROGRAM_H_
#define MATCHSTICK_CLI_PROGRAM_H_

#include <string>

#include "minifier/cli/commands.h"

namespace matchstick {

struct ProgramEnding {
  int status = 0;  // The native wait status.
  Path stuck;      // The folder of the process that was stopped for its time limit.
};

// Of one compile or compiled call, in seconds.
int Timeout(const Options& options);
// Its processes write into `out`.
Command ProgramCommand(const Options& options, const RunFolder& out);
absl::StatusOr<ProgramEnding> RunProgram(const Command& command, const Options& options, const RunFolder& out);
// Concludes every process, and moves the run of the one that failed first up into `out`.
absl::StatusOr<Conclusion> GatherCases(const Options& options, const RunFolder& out, const ProgramEnding& ending);

struct RunEnding {
  int status = kNoRepro;  // That of `matchstick run`.
  bool passed = false;    // The program itself exited with 0.
};

// All of `matchstick run`.
absl::StatusOr<RunEnding> RunAndMinify(const Options& options);

// Minifies the worst finding of --performance that holds. If all were only suspected, and none does, it gives nothing
// and leaves no case.
absl::StatusOr<std::optional<int>> MinifyFindings(const RunFolder& out, const Options& options, const Conclusion& all);

// What to say of a run that left no case, and the exit status.
struct NoCase {
  int status = kNoFailure;
  std::string text;
};

NoCase ExplainNoCase(const Options& options, int status, const Conclusion& all, bool watched);

// The first run of --rerun is made under this variable too, so that later ones can be compared with it.
void OrderFirstRun(const RunFolder& out, Command& command);
// Runs the program again until the compiler is cleared or a repro is verified. `earlier` is what the first run came to.
absl::StatusOr<int> Rerun(const Options& options, const RunFolder& out, const ProgramEnding& ending,
                          const Conclusion& all, const NoCase& earlier);

}  // namespace matchstick

#endif  // MATCHSTICK_CLI_PROGRAM_H_
