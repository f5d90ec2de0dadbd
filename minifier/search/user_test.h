// --test: the user's own command decides whether a candidate is interesting, in place of the signature.
#ifndef MATCHSTICK_MINIFIER_SEARCH_USER_TEST_H_
#define MATCHSTICK_MINIFIER_SEARCH_USER_TEST_H_

#include <functional>
#include <string>

#include "minifier/sandbox/runner.h"

namespace matchstick {

struct TestAnswer {
  bool accepts = false;
  std::string why_not;
};

// Judges a job's script, within the job's time.
using UserTest = std::function<absl::StatusOr<TestAnswer>(const Job&, const Stop&)>;

// Runs `command` in the shell, here and in the current folder, and takes exit status 0 for yes. The script's path is
// $1, and is the last argument of a command that does not mention that. Empty if the command is.
UserTest ShellTest(const std::string& command, Runner& runner);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_USER_TEST_H_
