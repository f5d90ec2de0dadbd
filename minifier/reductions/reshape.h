// Giving an input another shape or layout while keeping as much as possible of its values.
#ifndef MATCHSTICK_MINIFIER_REDUCTIONS_RESHAPE_H_
#define MATCHSTICK_MINIFIER_REDUCTIONS_RESHAPE_H_

#include "minifier/case/case.h"
#include "support/files.h"

namespace matchstick {

// Moves `tensor`, a view into one of the case's storages, to a dense storage of its own whose dimensions lie in
// `order`. Does nothing if the tensor's exact values would be needed and are too many to spell out.
void Repack(Case& subject, Tensor& tensor, const Sizes& order, const Path& data);

// Gives `tensor` smaller `sizes`, taken from its start or from its end. A dense tensor with a storage to itself stays
// so; any other keeps its strides and its place in the storage.
void Crop(Case& subject, Tensor& tensor, const Sizes& sizes, bool from_end, bool shared, const Path& data);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REDUCTIONS_RESHAPE_H_
