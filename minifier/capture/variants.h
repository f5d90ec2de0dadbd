// From what was recorded to the cases that may replay it.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_VARIANTS_H_
#define MATCHSTICK_MINIFIER_CAPTURE_VARIANTS_H_

#include <vector>

#include "minifier/capture/events.h"

namespace matchstick {

// The forms of the program that may fail as `failure` did, likeliest first: Dynamo's graph alone, with the calls that
// came before, as Inductor's ATen graph, with warm caches, and as Python source. REPRO_AFTER=aot puts ATen first.
// If one of the `others`, from other processes, is the same graph, it may be what filled the caches.
std::vector<Case> Variants(const Events& events, const FailureEvent& failure, const std::vector<Case>& others = {});

// For a compile that takes too long: puts first the unrolled loops of the likeliest variant, each rolled up again.
void AddLoopVariants(Failure& failure, std::vector<Case>& variants);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_VARIANTS_H_
