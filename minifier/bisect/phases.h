// The first phases of a bisection: the stage, and the culprits inside it. Each has a source file of its own.
#ifndef MATCHSTICK_MINIFIER_BISECT_PHASES_H_
#define MATCHSTICK_MINIFIER_BISECT_PHASES_H_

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
// The same for a script whose entry point, `compiler`, goes through torch.export. It has only the steps that it makes.
absl::StatusOr<Ladder> ClimbExportLadder(const Experiment& experiment, const std::string& compiler,
                                         const Keywords& options, int jobs);

NamedVerdict VerdictOn(std::string name, const Trial& trial);

struct Blame {
  std::vector<Culprit> culprits;
  std::vector<std::string> also_needed;
  std::vector<Remedy> remedies;  // Each should cure every cause, the narrowest first.
  int gates = 0;                 // How many the failing compile used.
};

// `failing` is the experiment's trial with every gate on, in detail. A failure `of_cost` is one of time or memory.
absl::StatusOr<Blame> FindCulprits(const Experiment& experiment, const Trial& failing, int jobs, bool of_cost = false);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_PHASES_H_
