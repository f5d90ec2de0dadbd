// From what --performance measured to findings, each with the cases that may replay it.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_COSTS_H_
#define MATCHSTICK_MINIFIER_CAPTURE_COSTS_H_

#include <vector>

#include "minifier/capture/events.h"

namespace matchstick {

struct CostlyCase {
  RankedCost finding;
  Failure failure;
  std::vector<Case> variants;
};

// The worst first. With `regression`, speed is compared with another PyTorch in place of eager.
std::vector<CostlyCase> FindCosts(const Events& events, const Thresholds& thresholds, bool regression);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_COSTS_H_
