// Where a case's tensors are.
#ifndef MATCHSTICK_MINIFIER_CASE_DEVICES_H_
#define MATCHSTICK_MINIFIER_CASE_DEVICES_H_

#include <cstdint>
#include <set>

#include "minifier/case/case.h"

namespace matchstick {

// The indices of the GPUs that its inputs are on, or that its code names.
std::set<int> GpusOf(const Case& subject);
int64_t BytesOnGpus(const Case& subject);
// Numbers its GPUs from 0, so that it runs on a machine with fewer. A plain "cuda" meant the `current` one, which stays
// first. With `keeps_current` that has a number even if the case does not use it.
void RenumberGpus(Case& subject, int current, bool keeps_current);
// Inputs, arguments, modes and extracted source alike.
void MoveToCpu(Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_DEVICES_H_
