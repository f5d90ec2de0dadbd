// Writes a graph as Python functions that read like the user's own code and that Dynamo traces back to that graph.
#ifndef MATCHSTICK_MINIFIER_EMIT_EMIT_GRAPH_H_
#define MATCHSTICK_MINIFIER_EMIT_EMIT_GRAPH_H_

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "minifier/emit/python_text.h"

namespace matchstick {

struct GraphText {
  std::vector<Lines> blocks;                     // The subgraphs, then `forward`.
  std::string entry;                             // The function to compile.
  std::map<std::string, std::string> variables;  // The variable of each node in it.
};

// `globals` holds the module's names, and gains those of the subgraphs. With `observed`, each value is also handed to
// `observe(node, value)`, which the runner of the script defines.
GraphText EmitGraph(const Graph& graph, Scope& globals, bool observed);

// The operator's sign or the last name by which a node is called in that text, or "" if it has neither.
std::string OpAsWritten(const Node& node);

// An argument that mentions no node or subgraph.
std::string EmitConstant(const Argument& argument);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_EMIT_GRAPH_H_
