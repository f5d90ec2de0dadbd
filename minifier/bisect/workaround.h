// The least change that lets the user's program run today.
#ifndef MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_
#define MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/bisect/experiment.h"
#include "minifier/case/case.h"

namespace matchstick {

struct Remedy {
  Workaround workaround;
  Switches switches;
  std::optional<SourceLine> function;  // For a graph: the function whose ops are to run uncompiled.
};

// From the narrowest to the widest: the culprits' remedies, other options, leaving a function uncompiled, and
// `backend`, which is the last one that passes or "". `lines` are those of the program that the failure is known to
// come from.
std::vector<Remedy> Remedies(const std::vector<std::string>& preludes, const Keywords& options,
                             const std::vector<SourceLine>& lines, const std::string& backend);

// The case as it would run if `function` had torch.compiler.disable: each run of its ops is outside the graph.
Case WithUncompiled(Case subject, const SourceLine& function);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_
