// The question that a bisection asks: does this script still fail in the same way under these switches?
#ifndef MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_
#define MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "minifier/pipeline/findings.h"
#include "minifier/search/session.h"

namespace matchstick {

// Called from several threads at once. The same switches always get the same answer.
using Experiment = std::function<absl::StatusOr<Trial>(const Switches&)>;

absl::StatusOr<std::vector<Trial>> RunAll(const Experiment& experiment, const std::vector<Switches>& all, int jobs);

// Runs `job` on warm workers, and journals each verdict. Without a reference, any failure is the same. `installation`
// goes into each trial's key, so that verdicts about another PyTorch are never used.
Experiment ExperimentOn(const Job& job, std::optional<Failure> reference, const std::string& installation,
                        Session& session, const Stop& stop);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_EXPERIMENT_H_
