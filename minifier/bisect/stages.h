// The stage ladder: runs a script on more and more of the compiler, to find the stage at which it starts to fail.
#ifndef MATCHSTICK_MINIFIER_BISECT_STAGES_H_
#define MATCHSTICK_MINIFIER_BISECT_STAGES_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/bisect/experiment.h"

namespace matchstick {

struct Ladder {
  std::vector<NamedVerdict> stages;  // The last is the script as it is.
  std::string passing_backend;       // The furthest that passes, or "".
  // If the script fails as recorded: the earliest stage from which every later one does too, and how to run it.
  std::optional<size_t> first_failing;
  Switches switches;
};

// `options` are those that the script passes to torch.compile.
absl::StatusOr<Ladder> ClimbLadder(const Experiment& experiment, const Keywords& options, int jobs);

NamedVerdict VerdictOn(std::string name, const Trial& trial);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_STAGES_H_
