// The last phase of a bisection: the changes that might let the user's program run today, and the choice among them.
#ifndef MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_
#define MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "minifier/bisect/experiment.h"

namespace matchstick {

struct Proposal {
  Workaround workaround;
  Switches switches;
  std::function<Case(const Case&)> edit;  // For a graph, in place of the switches' `uncompiled`.
  bool needs_whole = false;  // It takes all of a repro's graph away, so only the unreduced case can try it.
  bool last_resort = false;
};

struct Situation {
  std::vector<Remedy> remedies;
  Keywords options;               // Of torch.compile.
  std::vector<SourceLine> lines;  // Of the program, which the failure is known to come from. The user's own go first.
  bool of_a_graph = false;        // Those are the lines of the repro's ops, in a graph of torch.compile's.
  bool in_inductor = false;
  bool takes_options = true;
  std::string passing_backend;  // The last that passes, or "".
};

// From the narrowest to the widest: some lines, one graph, every graph, one function, and one graph's whole backend.
std::vector<Proposal> Proposals(const Situation& situation);

// What proposals are tried on.
struct Testbed {
  std::function<Experiment(const std::string& script)> on;
  std::string repro;
  std::optional<Case> reduced;  // The repro's case.
  std::optional<Case> whole;
  // The script of the whole case without the repro's ops, or "". It is asked for once, and only if it is needed.
  std::function<absl::StatusOr<std::string>()> rest;
  bool runs = false;   // The whole case runs to its end, and so is the yardstick for a step's time. Else its rest is.
  bool timed = false;  // Whether steps can be timed.
  std::function<std::string(const Measurements&)> figures;  // For a failure that is measured.
  int jobs = 1;
};

// Sets the workaround and its alternatives, as they are found. Of those that cure the whole case, the first that costs
// next to nothing is taken, or else the cheapest.
absl::Status ChooseWorkaround(std::vector<Proposal> proposals, const Testbed& testbed, Findings& findings);

inline constexpr const char* kCostUnknown = "Its cost was not measured.";
inline constexpr const char* kFallbackAnnotation = R"({"fallback_to_eager": True})";

// The case as it would run if `function` had torch.compiler.disable: each run of its ops is outside the graph.
Case WithUncompiled(Case subject, const SourceLine& function);
// And as it would if Inductor called PyTorch's own kernels for the ops of these lines.
Case WithFallback(Case subject, const std::vector<SourceLine>& lines);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_WORKAROUND_H_
