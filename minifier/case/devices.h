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
// Inputs, arguments, modes and extracted source alike.
void MoveToCpu(Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_DEVICES_H_
