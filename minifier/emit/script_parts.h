// The parts of a script that have emitters of their own: its functions, its inputs and its calls.
#ifndef MATCHSTICK_MINIFIER_EMIT_SCRIPT_PARTS_H_
#define MATCHSTICK_MINIFIER_EMIT_SCRIPT_PARTS_H_

#include <map>
#include <string>
#include <vector>

#include "minifier/case/case.h"
#include "minifier/emit/python_text.h"

namespace matchstick {

struct GraphText {
  std::vector<Lines> blocks;                     // The subgraphs, then `forward`.
  std::string entry;                             // The function to compile.
  std::map<std::string, std::string> variables;  // The variable of each node in it.
};

// `globals` holds the module's names, and gains those of the subgraphs. With `observed`, each value is also handed to
// `observe(node, value)`, which the runner of the script defines.
GraphText EmitGraph(const Graph& graph, Scope& globals, bool observed, const std::string& name = "forward");

// The operator's sign or the last name by which a node is called in that text, or "" if it has neither.
std::string OpAsWritten(const Node& node);

// An argument that mentions no node or subgraph.
std::string EmitConstant(const Argument& argument);

struct InputsText {
  Lines statements;
  std::vector<std::vector<std::string>> arguments;  // For each call.
  std::vector<std::string> tensors;                 // The variables of all tensor inputs.
  std::vector<std::string> leaves;                  // Of those that collect a gradient.
  bool seeded = false;                              // Whether the statements draw random numbers.
};

// `parameters` is what the function calls each input; the variables are named after them.
InputsText EmitInputs(const Case& subject, const std::map<std::string, std::string>& parameters, Scope& scope);

struct CallsText {
  Lines inputs;
  Lines calls;
  Lines ending;         // Of a function whose result is compared: it returns the case's aspect.
  bool seeded = false;  // Whether the statements draw random numbers.
};

// Calls that are `measured` compute no loss, which would be measured with them.
CallsText EmitCalls(const Case& subject, const GraphText& graph, const std::string& function, Scope& scope,
                    bool measured = false);

// What starts the process group, for a script that mentions it.
std::vector<Definition> WorldDefinitions(const World& world);
// The statements of ranks that run different graphs. Where they would wait for each other for ever, these raise.
Lines OnTheirRanks(const World& world, const Lines& own, const Lines& other);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_SCRIPT_PARTS_H_
