// What a repro says about its own script: what it needs, what it holds of the user's, and its ops.
#ifndef MATCHSTICK_MINIFIER_EMIT_SUMMARY_H_
#define MATCHSTICK_MINIFIER_EMIT_SUMMARY_H_

#include <string>
#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

// What is particular about a case, in words: "a non-contiguous input", "int8", "dynamic=True". Once the case is
// minimal, these are what the failure needs.
std::vector<std::string> Needs(const Case& subject);
// What its script includes or imports beyond torch, a sentence each.
std::vector<std::string> Notes(const Case& subject);
bool HasUsersCode(const Case& subject);

// The names and operator signs of what its graph and its included functions call, sorted.
std::vector<std::string> OpsOf(const Case& subject);
// The same from text: Python source, or a repro of the first release, whose footer lacks them.
std::vector<std::string> OpsInSource(const std::string& source);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_SUMMARY_H_
