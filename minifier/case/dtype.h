// The stored elements of each dtype, as Python spells them.
#ifndef MATCHSTICK_MINIFIER_CASE_DTYPE_H_
#define MATCHSTICK_MINIFIER_CASE_DTYPE_H_

#include <string>

#include "ir/dtype.h"

namespace matchstick {

// The element at `bytes` as the shortest text that reads back to it: "True", "-3", "0.1", "nan", "1.0-2.0j".
std::string DecodeElement(const Dtype& dtype, const char* bytes);
// The value of such a text; for a complex number, its real part.
double ElementValue(const std::string& element);
std::string FloatText(double value);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_DTYPE_H_
