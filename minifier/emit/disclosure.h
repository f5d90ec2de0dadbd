// What someone who is given a repro learns of the user's program.
#ifndef MATCHSTICK_MINIFIER_EMIT_DISCLOSURE_H_
#define MATCHSTICK_MINIFIER_EMIT_DISCLOSURE_H_

#include <string>

#include "minifier/case/case.h"

namespace matchstick {

// Completes "it holds": "3 ops with their names and sizes; 12 values of its input tensors".
std::string Disclosure(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_DISCLOSURE_H_
