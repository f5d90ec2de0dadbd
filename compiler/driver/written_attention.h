// Finds attention that is written out by hand: two products, with scalings, masks and a softmax between them. It looks
// in Dynamo's graph, since once autograd has saved the softmax for backward it is too late.
#ifndef MATCHSTICK_COMPILER_DRIVER_WRITTEN_ATTENTION_H_
#define MATCHSTICK_COMPILER_DRIVER_WRITTEN_ATTENTION_H_

#include <string>

#include "compiler/driver/ranking.h"

namespace matchstick::compiler {

// From JSON to JSON. python/matchstick/backend/attention.py writes the graph, and puts one op in place of each find.
std::string FindWrittenAttention(const std::string& json, const Multipliers& multipliers);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_WRITTEN_ATTENTION_H_
