// Finds the gates that a failure needs, and tells its cause from those that merely lead up to it.
#ifndef MATCHSTICK_MINIFIER_BISECT_CULPRITS_H_
#define MATCHSTICK_MINIFIER_BISECT_CULPRITS_H_

#include <string>
#include <vector>

#include "minifier/bisect/experiment.h"

namespace matchstick {

struct Blame {
  std::vector<Culprit> culprits;
  std::vector<std::string> also_needed;
  std::vector<std::string> remedies;  // Python that should cure every cause, the narrowest first.
  int gates = 0;                      // How many the failing compile used.
};

// `failing` is the experiment's trial with every gate on, in detail.
absl::StatusOr<Blame> FindCulprits(const Experiment& experiment, const Trial& failing, int jobs);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_CULPRITS_H_
