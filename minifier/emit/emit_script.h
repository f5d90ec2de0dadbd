// Writes a case as a standalone script. Trials run this text, and repro.py is this text under a header.
#ifndef MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_
#define MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_

#include <functional>
#include <string>
#include <vector>

#include "minifier/case/case.h"
#include "minifier/emit/python_text.h"

namespace matchstick {

struct Script {
  std::string text;
  std::vector<Definition> definitions;  // Those that it includes.
};

// What the checks add to a script, so that it fails where the case does.
struct Harness {
  Lines imports;
  Lines setup;  // Statements before the calls.
  // If this is set, the calls go into `run(fn)`, which returns the case's aspect. It is given the eager and the
  // compiled function as expressions, and writes the statements that run and compare them.
  std::function<Lines(const std::string& eager, const std::string& compiled)> compare;
  std::string function;  // With that: one that those statements call.
  bool steps = false;    // With that: `run` makes the calls once, and returns a function that makes them again.
};

// What a script calls in place of torch.compile, for a failure that only another way into the compiler shows. They
// provide the names that Case::compiler may hold.
const std::vector<Definition>& EntryPoints();
// Whether the entry point goes through torch.export.
bool Exports(const std::string& compiler);
// The same case through plain torch.compile.
Case WithoutEntryPoint(Case subject);

Script EmitScript(const Case& subject, const Harness& harness = {});
// A script that makes each call once, uncompiled, and hands every value to `observe`.
Script EmitObserver(const Case& subject);

// Whether its script needs a process group.
bool StartsWorld(const Case& subject);

// What a search makes smaller: the graph's ops, or for a source-level case the lines of the definitions in use.
int SizeOf(const Case& subject);
std::string SizeUnit(const Case& subject);
// "3 ops", "12 lines".
std::string SizeText(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_EMIT_SCRIPT_H_
