// Which environment variables can change what the compiler does. It uses only the standard library, since the probe
// asks too.
#ifndef MATCHSTICK_MINIFIER_CASE_VARIABLES_H_
#define MATCHSTICK_MINIFIER_CASE_VARIABLES_H_

#include <string_view>

namespace matchstick {

// Whether a case keeps the variable, and its script sets it.
bool IsRecordedVariable(std::string_view name);
// Whether a replay may take it from the shell: it is none of the compiler's, or only describes this machine.
bool IsInheritedVariable(std::string_view name);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_VARIABLES_H_
