// Tries the case on the CPU, where anyone can run its repro.
#include "minifier/case/devices.h"

#include "minifier/reductions/reduction.h"

namespace matchstick {

Edits LeaveTheGpu(const Problem& problem) {
  // Running out of a host's memory would be another failure.
  if (GpusOf(problem.best).empty() || problem.best.limits_gpu) return {};
  return {Rewrite(MoveToCpu)};
}

}  // namespace matchstick
