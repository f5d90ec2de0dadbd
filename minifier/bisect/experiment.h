// The question that a bisection asks: does this script still fail in the same way under these switches?
#ifndef MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_
#define MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "minifier/outcome/gates.h"
#include "minifier/pipeline/findings.h"
#include "minifier/sandbox/sandbox.h"
#include "minifier/search/journal.h"

namespace matchstick {

// Called from several threads at once. The same switches always get the same answer.
using Experiment = std::function<absl::StatusOr<Trial>(const Switches&)>;

absl::StatusOr<std::vector<Trial>> RunAll(const Experiment& experiment, const std::vector<Switches>& all, int jobs);

// A trial as a row of a table.
Rung RungOf(std::string name, const Trial& trial);

// Runs scripts on warm workers, and journals each verdict.
struct Laboratory {
  // `job` has the script and its limits. Without a reference, any failure is the same.
  Experiment For(Job job, std::optional<Failure> reference) const;

  Sandbox& sandbox;
  Journal& journal;
  const Stop& stop;
  int jobs = 1;
  // Part of each trial's key in the journal, so that verdicts about another PyTorch are never used.
  std::string installation;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_
