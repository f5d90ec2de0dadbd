// Starting other programs. This process is never forked, since it may be the user's, which is large and has threads.
// Its signal handlers and its other children are left alone.
#ifndef MATCHSTICK_SUPPORT_PROGRAMS_H_
#define MATCHSTICK_SUPPORT_PROGRAMS_H_

#include <sys/types.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "support/files.h"

namespace matchstick {

struct Invocation {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;  // Changes to ours. An empty value removes the variable.
  Path folder = ".";
  std::array<int, 3> streams = {-1, -1, -1};  // Descriptors for its stdin, stdout and stderr, or -1 to share ours.
};

// An error says only why it did not start. The caller must wait for the child.
absl::StatusOr<pid_t> StartProgram(const Invocation& invocation);
// The native wait status; 0 where this process ignores SIGCHLD, and so cannot learn it.
int AwaitProgram(pid_t child);

struct ProgramResult {
  bool started = false;
  bool succeeded = false;
  std::string output;
  std::string errors;  // Or why it did not start.
};

// Runs the commands side by side, to their ends.
std::vector<ProgramResult> RunPrograms(const std::vector<std::vector<std::string>>& commands);
// Whether `program` names something that can be run, by its path or on PATH.
bool CanRun(const std::string& program);

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_PROGRAMS_H_
