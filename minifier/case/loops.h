// Loops that the tracer has unrolled, found again in its graph.
#ifndef MATCHSTICK_MINIFIER_CASE_LOOPS_H_
#define MATCHSTICK_MINIFIER_CASE_LOOPS_H_

#include <string>
#include <utility>
#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

struct UnrolledLoop {
  Loop loop;
  NodeSet body;       // One round, from the middle.
  int64_t nodes = 0;  // Of all rounds.
  SourceLine line;    // The first of the body, and the user's own if it has any.
};

// The few that make up most of the graph, the largest first.
std::vector<UnrolledLoop> FindLoops(const Graph& graph);

// The pairs of `subject.loop.carried` whose node is still computed from their input.
std::vector<std::pair<std::string, std::string>> LiveCarries(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_LOOPS_H_
