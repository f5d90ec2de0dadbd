// Writes a case as a standalone script. Trials run this text, and repro.py is this text under a header.
#ifndef MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_
#define MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_

#include <string>
#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

struct Script {
  std::string text;
  std::vector<Definition> definitions;  // Those that it includes.
};

Script EmitScript(const Case& subject);
// A script that makes each call once, uncompiled, and hands every value to `observe`.
Script EmitObserver(const Case& subject);

// What a search makes smaller: the graph's ops, or for a source-level case the lines of the definitions in use.
int SizeOf(const Case& subject);
std::string SizeUnit(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_
