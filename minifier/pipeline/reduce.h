// The second phase: makes the case small, and measures whether it is flaky.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_REDUCE_H_
#define MATCHSTICK_MINIFIER_PIPELINE_REDUCE_H_

#include <optional>
#include <vector>

#include "minifier/pipeline/reproduce.h"
#include "minifier/search/flakiness.h"

namespace matchstick {

struct Reduced {
  std::vector<Step> steps;   // From the start to the best.
  std::optional<Rate> rate;  // For a flaky failure.
  bool finished = false;     // The search ran to its end.
  bool minimal = false;      // And it tried to remove each op of the best case.
};

// If it is stopped, the best case so far is returned.
absl::StatusOr<Reduced> Reduce(const Task& task, const Start& start, const Stop& stop);

// A search that journals each new best case.
Search SearchFrom(const Task& task, const Start& start, const Oracle& oracle, std::vector<Step> steps);
// Runs the best case often enough to rule out flakiness, or else to set how often its repro must try.
absl::Status SteadyForRepro(const Task& task, Search& search, std::optional<Rate>& rate);
std::string RateText(const Rate& rate);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_REDUCE_H_
