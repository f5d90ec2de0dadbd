// What a script calls in place of torch.compile, for a failure that only torch.export or AOTInductor shows.
#ifndef MATCHSTICK_MINIFIER_EMIT_ENTRY_POINTS_H_
#define MATCHSTICK_MINIFIER_EMIT_ENTRY_POINTS_H_

#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

// They provide the names that Case::compiler may hold.
const std::vector<Definition>& EntryPoints();

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_ENTRY_POINTS_H_
